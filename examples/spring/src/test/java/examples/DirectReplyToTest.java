package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.Address;
import org.springframework.amqp.core.AnonymousQueue;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.rabbit.AsyncRabbitTemplate;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.messaging.handler.annotation.Header;

/** Several requests are open at once, and their replies come back without any reply queue being declared. */
class DirectReplyToTest extends Example {
    record Greeting(String text, String sentTo) { }

    @TestConfiguration
    static class Server {
        @Bean
        static Queue names() {
            return new AnonymousQueue();
        }

        @Bean
        static AsyncRabbitTemplate requester(RabbitTemplate template) {
            return new AsyncRabbitTemplate(template);
        }

        @RabbitListener(queues = "#{names.name}")
        Greeting greet(String name, @Header(AmqpHeaders.REPLY_TO) String replyTo) {
            return new Greeting("Hello, " + name, replyTo);
        }
    }

    @Test
    void eachReplyFindsItsRequest(@Autowired Queue names, @Autowired AsyncRabbitTemplate requester)
            throws Exception {
        CompletableFuture<Greeting> ada = requester.convertSendAndReceive(names.getName(), "Ada");
        CompletableFuture<Greeting> alan = requester.convertSendAndReceive(names.getName(), "Alan");

        assertEquals("Hello, Ada", ada.get().text());
        assertEquals("Hello, Alan", alan.get().text());
        assertTrue(ada.get().sentTo().startsWith(Address.AMQ_RABBITMQ_REPLY_TO + "."));
    }
}
