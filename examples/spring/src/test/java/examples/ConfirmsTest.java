package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.AmqpAdmin;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.core.ReturnedMessage;
import org.springframework.amqp.rabbit.connection.CorrelationData;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;

/** The broker confirms each message that it has dealt with, and returns a mandatory one that has no queue. */
@SpringBootTest(properties = {
    "spring.rabbitmq.publisher-confirm-type=correlated",
    "spring.rabbitmq.publisher-returns=true",
    "spring.rabbitmq.template.mandatory=true"
})
class ConfirmsTest extends Example {
    @Test
    void aConfirmedMessageIsInTheQueue(@Autowired AmqpAdmin admin) throws Exception {
        String orders = admin.declareQueue(QueueBuilder.durable(unique("orders")).build());
        try {
            var outcome = new CorrelationData();
            template.convertAndSend("", orders, "order", outcome);

            assertTrue(outcome.getFuture().get().isAck());
            assertNull(outcome.getReturned());
            assertEquals("order", template.receiveAndConvert(orders));
        } finally {
            admin.deleteQueue(orders);
        }
    }

    @Test
    void anUnroutableMessageIsReturnedBeforeItIsConfirmed() throws Exception {
        var returns = new LinkedBlockingQueue<ReturnedMessage>();
        template.setReturnsCallback(returns::add);

        var outcome = new CorrelationData();
        template.convertAndSend("", unique("nowhere"), "lost order", outcome);

        assertTrue(outcome.getFuture().get().isAck());
        assertNotNull(outcome.getReturned());
        ReturnedMessage returned = returns.take();
        assertEquals("NO_ROUTE", returned.getReplyText());
        assertEquals("lost order", template.getMessageConverter().fromMessage(returned.getMessage()));
    }
}
