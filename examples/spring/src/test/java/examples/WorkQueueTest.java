package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;

/** Workers share a queue. With a prefetch of one, a worker gets a task only when it has finished the last. */
@SpringBootTest(properties = "spring.rabbitmq.listener.simple.prefetch=1")
class WorkQueueTest extends Example {
    @TestConfiguration
    static class Workers {
        final BlockingQueue<String> finished = new LinkedBlockingQueue<>();
        final CountDownLatch breakthrough = new CountDownLatch(1);

        @Bean
        static Queue tasks() {
            return QueueBuilder.durable(unique("tasks")).autoDelete().build();
        }

        /** The task is acknowledged when this returns. */
        @RabbitListener(queues = "#{tasks.name}", concurrency = "2")
        void work(String task) throws InterruptedException {
            if (task.equals("hard")) {
                breakthrough.await();
            }
            finished.add(task);
        }
    }

    @Test
    void aBusyWorkerIsPassedOver(@Autowired Queue tasks, @Autowired Workers workers) throws Exception {
        for (String task : List.of("hard", "easy 1", "easy 2", "easy 3")) {
            template.convertAndSend(tasks.getName(), task);
        }
        assertEquals(List.of("easy 1", "easy 2", "easy 3"), take(workers.finished, 3));

        workers.breakthrough.countDown();
        assertEquals("hard", workers.finished.take());
    }
}
