package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.ExchangeBuilder;
import org.springframework.amqp.core.FanoutExchange;
import org.springframework.amqp.rabbit.annotation.Exchange;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.QueueBinding;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;

/** A fanout exchange gives every subscriber its own copy. */
class PublishSubscribeTest extends Example {
    @TestConfiguration
    static class Subscribers {
        final BlockingQueue<String> screen = new LinkedBlockingQueue<>();
        final BlockingQueue<String> archive = new LinkedBlockingQueue<>();

        @Bean
        static FanoutExchange news() {
            return ExchangeBuilder.fanoutExchange(unique("news")).autoDelete().build();
        }

        @RabbitListener(bindings = @QueueBinding(
            value = @Queue,
            exchange = @Exchange(name = "#{news.name}", declare = "false")))
        void show(String message) {
            screen.add(message);
        }

        @RabbitListener(bindings = @QueueBinding(
            value = @Queue,
            exchange = @Exchange(name = "#{news.name}", declare = "false")))
        void store(String message) {
            archive.add(message);
        }
    }

    @Test
    void everySubscriberGetsACopy(@Autowired FanoutExchange news, @Autowired Subscribers subscribers)
            throws Exception {
        template.convertAndSend(news.getName(), "", "first");
        template.convertAndSend(news.getName(), "", "second");

        assertEquals(List.of("first", "second"), take(subscribers.screen, 2));
        assertEquals(List.of("first", "second"), take(subscribers.archive, 2));
    }
}
