package examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.rabbitmq.client.DeliverCallback;
import com.rabbitmq.client.Delivery;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** Hands deliveries from the client's consumer threads to the example, which waits for them. */
class Inbox implements DeliverCallback {
    private final BlockingQueue<Delivery> deliveries = new LinkedBlockingQueue<>();

    @Override
    public void handle(String consumerTag, Delivery delivery) {
        deliveries.add(delivery);
    }

    Delivery take() throws InterruptedException {
        return deliveries.take();
    }

    List<String> takeTexts(int count) throws InterruptedException {
        var texts = new ArrayList<String>();
        while (texts.size() < count) {
            texts.add(new String(take().getBody(), UTF_8));
        }
        return texts;
    }
}
