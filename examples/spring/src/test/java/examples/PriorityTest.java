package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.Queue;
import org.springframework.amqp.core.QueueBuilder;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;

/** Of the messages that wait in a priority queue, the highest goes first, and equal ones keep their order. */
class PriorityTest extends Example {
    record Ticket(String subject, int priority) { }

    @TestConfiguration
    static class Helpdesk {
        @Bean
        static Queue tickets() {
            return QueueBuilder.nonDurable(unique("tickets")).exclusive().maxPriority(5).build();
        }
    }

    @Test
    void urgentMessagesOvertakeTheOthers(@Autowired Queue tickets) {
        var typo = new Ticket("typo", 1);
        var outage = new Ticket("outage", 5);
        var wish = new Ticket("wish", 1);
        var bug = new Ticket("bug", 3);
        for (Ticket ticket : List.of(typo, outage, wish, bug)) {
            template.convertAndSend(tickets.getName(), ticket, message -> {
                message.getMessageProperties().setPriority(ticket.priority());
                return message;
            });
        }

        for (Ticket expected : List.of(outage, bug, typo, wish)) {
            assertEquals(expected, template.receiveAndConvert(tickets.getName()));
        }
    }
}
