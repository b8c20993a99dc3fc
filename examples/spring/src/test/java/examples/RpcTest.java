package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.AnonymousQueue;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;

/** A request waits for its reply. Spring receives it by direct reply-to, with no queue of its own. */
class RpcTest extends Example {
    record Sum(int left, int right) { }

    record Total(int value) { }

    @TestConfiguration
    static class Server {
        @Bean
        static Queue sums() {
            return new AnonymousQueue();
        }

        /** What this returns is sent to the request's reply-to address. */
        @RabbitListener(queues = "#{sums.name}")
        Total add(Sum sum) {
            return new Total(sum.left() + sum.right());
        }
    }

    @Test
    void eachRequestGetsItsReply(@Autowired Queue sums) {
        assertEquals(new Total(5), template.convertSendAndReceive(sums.getName(), new Sum(2, 3)));
        assertEquals(new Total(42), template.convertSendAndReceive(sums.getName(), new Sum(40, 2)));
    }
}
