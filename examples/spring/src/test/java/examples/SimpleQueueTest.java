package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;

/** One producer, one queue, one listener. Objects travel as JSON. */
class SimpleQueueTest extends Example {
    record Greeting(String text, int times) { }

    @TestConfiguration
    static class Receiver {
        final BlockingQueue<Greeting> received = new LinkedBlockingQueue<>();

        @Bean
        static Queue hello() {
            return QueueBuilder.durable(unique("hello")).autoDelete().build();
        }

        @RabbitListener(queues = "#{hello.name}")
        void receive(Greeting greeting) {
            received.add(greeting);
        }
    }

    @Test
    void anObjectArrivesAsItWasSent(@Autowired Queue hello, @Autowired Receiver receiver) throws Exception {
        template.convertAndSend(hello.getName(), new Greeting("Hello, World", 3));

        assertEquals(new Greeting("Hello, World", 3), receiver.received.take());
    }
}
