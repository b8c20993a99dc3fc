package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.DirectExchange;
import org.springframework.amqp.core.ExchangeBuilder;
import org.springframework.amqp.rabbit.annotation.Exchange;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.QueueBinding;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;

/** A direct exchange sends a message to the queues that are bound with its routing key. */
class RoutingTest extends Example {
    @TestConfiguration
    static class Subscribers {
        final BlockingQueue<String> pager = new LinkedBlockingQueue<>();
        final BlockingQueue<String> console = new LinkedBlockingQueue<>();

        @Bean
        static DirectExchange logs() {
            return ExchangeBuilder.directExchange(unique("logs")).autoDelete().build();
        }

        @RabbitListener(bindings = @QueueBinding(
            value = @Queue,
            exchange = @Exchange(name = "#{logs.name}", declare = "false"),
            key = "error"))
        void page(String message) {
            pager.add(message);
        }

        @RabbitListener(bindings = @QueueBinding(
            value = @Queue,
            exchange = @Exchange(name = "#{logs.name}", declare = "false"),
            key = {"info", "error"}))
        void print(String message) {
            console.add(message);
        }
    }

    @Test
    void subscribersGetTheirSeverities(@Autowired DirectExchange logs, @Autowired Subscribers subscribers)
            throws Exception {
        // The last message goes to both, so one that went astray would show up before it.
        template.convertAndSend(logs.getName(), "debug", "polling");
        template.convertAndSend(logs.getName(), "info", "started");
        template.convertAndSend(logs.getName(), "error", "disk full");

        assertEquals(List.of("disk full"), take(subscribers.pager, 1));
        assertEquals(List.of("started", "disk full"), take(subscribers.console, 2));
    }
}
