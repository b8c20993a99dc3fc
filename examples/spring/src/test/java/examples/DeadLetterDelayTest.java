package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.AnonymousQueue;
import org.springframework.amqp.core.Message;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;

/** A message waits in a queue that no one consumes, until it expires and is dead-lettered to one in use. */
class DeadLetterDelayTest extends Example {
    static final int DELAY_MILLIS = 500;

    @TestConfiguration
    static class Worker {
        final BlockingQueue<Message> received = new LinkedBlockingQueue<>();

        @Bean
        static Queue due() {
            return new AnonymousQueue();
        }

        /** Exclusive, because a queue that never has a consumer is never auto-deleted. */
        @Bean
        static Queue waiting(Queue due) {
            return QueueBuilder.nonDurable(unique("waiting"))
                .exclusive()
                .ttl(DELAY_MILLIS)
                .deadLetterExchange("")
                .deadLetterRoutingKey(due.getName())
                .build();
        }

        @RabbitListener(queues = "#{due.name}")
        void work(Message message) {
            received.add(message);
        }
    }

    @Test
    void aMessageArrivesOnceItHasExpired(@Autowired Queue waiting, @Autowired Worker worker)
            throws Exception {
        Instant start = Instant.now();
        template.convertAndSend(waiting.getName(), "check payment");

        Message message = worker.received.take();
        assertTrue(Duration.between(start, Instant.now()).toMillis() >= DELAY_MILLIS);
        assertEquals("check payment", template.getMessageConverter().fromMessage(message));
        Map<String, ?> death = message.getMessageProperties().getXDeathHeader().get(0);
        assertEquals("expired", death.get("reason"));
        assertEquals(waiting.getName(), death.get("queue"));
    }
}
