package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.rabbitmq.client.Channel;
import com.rabbitmq.client.Delivery;
import com.rabbitmq.client.MessageProperties;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Workers share a queue. With a prefetch of one, a worker gets a task only when it has finished the last. */
class WorkQueueTest extends Example {
    @Test
    void aBusyWorkerIsPassedOverAndItsTaskIsNotLost() throws Exception {
        String queue = durableQueue("tasks");
        Worker slow = startWorker(queue);
        submit(queue, "hard");
        assertEquals("hard", text(slow.inbox().take().getBody()));

        Worker fast = startWorker(queue);
        List<String> easyTasks = List.of("easy 1", "easy 2", "easy 3");
        for (String task : easyTasks) {
            submit(queue, task);
        }
        for (String task : easyTasks) {
            assertEquals(task, text(fast.finishTask().getBody()));
        }

        // The slow worker leaves without acknowledging, so its task goes to the other.
        slow.channel().close();
        Delivery retried = fast.finishTask();
        assertEquals("hard", text(retried.getBody()));
        assertTrue(retried.getEnvelope().isRedeliver());
    }

    private void submit(String queue, String task) throws IOException {
        channel.basicPublish("", queue, MessageProperties.PERSISTENT_TEXT_PLAIN, bytes(task));
    }

    private Worker startWorker(String queue) throws IOException {
        var worker = new Worker(connection.createChannel(), new Inbox());
        worker.channel().basicQos(1);
        worker.channel().basicConsume(queue, false, worker.inbox(), consumerTag -> { });
        return worker;
    }

    private record Worker(Channel channel, Inbox inbox) {
        Delivery finishTask() throws IOException, InterruptedException {
            Delivery task = inbox.take();
            channel.basicAck(task.getEnvelope().getDeliveryTag(), false);
            return task;
        }
    }
}
