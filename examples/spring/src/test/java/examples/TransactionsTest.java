package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.AmqpAdmin;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.amqp.rabbit.connection.ConnectionFactory;
import org.springframework.amqp.rabbit.transaction.RabbitTransactionManager;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.transaction.support.TransactionTemplate;

/** Inside a transaction, what is sent and received takes effect at the commit, or not at all. */
class TransactionsTest extends Example {
    private final String ledger = unique("ledger");
    private TransactionTemplate transaction;

    @BeforeEach
    void declare(@Autowired AmqpAdmin admin, @Autowired ConnectionFactory connections) {
        admin.declareQueue(QueueBuilder.durable(ledger).build());
        template.setChannelTransacted(true);
        transaction = new TransactionTemplate(new RabbitTransactionManager(connections));
    }

    @AfterEach
    void delete(@Autowired AmqpAdmin admin) {
        admin.deleteQueue(ledger);
    }

    @Test
    void onlyCommittedMessagesArrive() {
        transaction.executeWithoutResult(status -> {
            template.convertAndSend(ledger, "mistake");
            status.setRollbackOnly();
        });
        transaction.executeWithoutResult(status -> {
            template.convertAndSend(ledger, "debit");
            template.convertAndSend(ledger, "credit");
        });

        assertEquals("debit", template.receiveAndConvert(ledger));
        assertEquals("credit", template.receiveAndConvert(ledger));
        assertNull(template.receiveAndConvert(ledger));
    }

    @Test
    void aRollbackPutsBackWhatWasReceived() {
        template.convertAndSend(ledger, "payment");

        transaction.executeWithoutResult(status -> {
            assertEquals("payment", template.receiveAndConvert(ledger));
            status.setRollbackOnly();
        });

        long waitForever = -1;
        assertEquals("payment", template.receiveAndConvert(ledger, waitForever));
    }
}
