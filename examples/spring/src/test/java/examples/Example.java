package examples;

import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.BlockingQueue;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.test.annotation.DirtiesContext;

/**
 * Gives each example an application of its own. Closing it ends its consumers and its connection, which
 * makes the broker remove the example's auto-delete queues and exchanges.
 */
@SpringBootTest
@DirtiesContext
abstract class Example {
    @Autowired
    RabbitTemplate template;

    /** A name that no other run uses. */
    static String unique(String prefix) {
        return prefix + "-" + UUID.randomUUID();
    }

    /** Waits for the next things that a listener receives. */
    static <T> List<T> take(BlockingQueue<T> received, int count) throws InterruptedException {
        var taken = new ArrayList<T>();
        while (taken.size() < count) {
            taken.add(received.take());
        }
        return taken;
    }
}
