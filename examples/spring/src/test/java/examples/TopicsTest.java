package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.ExchangeBuilder;
import org.springframework.amqp.core.TopicExchange;
import org.springframework.amqp.rabbit.annotation.Exchange;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.QueueBinding;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;

/** A topic exchange matches patterns of dotted words, in which * is one word and # is any number. */
class TopicsTest extends Example {
    @TestConfiguration
    static class Subscribers {
        final BlockingQueue<String> europe = new LinkedBlockingQueue<>();
        final BlockingQueue<String> billing = new LinkedBlockingQueue<>();

        @Bean
        static TopicExchange events() {
            return ExchangeBuilder.topicExchange(unique("events")).autoDelete().build();
        }

        @RabbitListener(bindings = @QueueBinding(
            value = @Queue,
            exchange = @Exchange(name = "#{events.name}", declare = "false"),
            key = "*.eu.*"))
        void track(String message) {
            europe.add(message);
        }

        @RabbitListener(bindings = @QueueBinding(
            value = @Queue,
            exchange = @Exchange(name = "#{events.name}", declare = "false"),
            key = {"invoice.#", "#.paid"}))
        void bill(String message) {
            billing.add(message);
        }
    }

    @Test
    void subscribersGetEachMatchOnce(@Autowired TopicExchange events, @Autowired Subscribers subscribers)
            throws Exception {
        // The last message goes to both, so one that went astray would show up before it.
        for (String key : List.of("order.eu.placed", "invoice.us.paid", "order.eu", "order.eu.paid")) {
            template.convertAndSend(events.getName(), key, key);
        }

        assertEquals(List.of("order.eu.placed", "order.eu.paid"), take(subscribers.europe, 2));
        assertEquals(List.of("invoice.us.paid", "order.eu.paid"), take(subscribers.billing, 2));
    }
}
