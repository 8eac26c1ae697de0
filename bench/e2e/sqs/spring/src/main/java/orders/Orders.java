package orders;

import io.awspring.cloud.sqs.annotation.SqsListener;
import io.awspring.cloud.sqs.listener.Visibility;
import io.awspring.cloud.sqs.operations.SqsTemplate;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.util.Assert;

/** Sends orders to its own listeners: one that fails at its first try, and a run of them through a FIFO queue. */
@SpringBootApplication
public class Orders {
    public record Order(int number) {}

    private final Set<Order> tried = ConcurrentHashMap.newKeySet();
    private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();

    @SqsListener(value = "orders", pollTimeoutSeconds = "1")
    void standard(Order order, @Header("shop") String shop, Visibility visibility) {
        if (tried.add(order)) {
            visibility.changeTo(0);
            throw new IllegalStateException("the first try fails");
        }
        heard.add(shop + " " + order.number());
    }

    @SqsListener(value = "orders.fifo", pollTimeoutSeconds = "1")
    void fifo(Order order) {
        heard.add("fifo " + order.number());
    }

    private void expect(String want) throws InterruptedException {
        String got = heard.take();
        Assert.state(got.equals(want), "got " + got + ", want " + want);
    }

    public static void main(String[] arguments) throws InterruptedException {
        try (var context = SpringApplication.run(Orders.class, arguments)) {
            var template = context.getBean(SqsTemplate.class);
            var listeners = context.getBean(Orders.class);
            template.send(to -> to.queue("orders").payload(new Order(7)).header("shop", "north"));
            listeners.expect("north 7");

            List<Order> run = IntStream.range(0, 25).mapToObj(Order::new).toList();
            run.forEach(order -> template.send(to -> to.queue("orders.fifo").payload(order).messageGroupId("north")));
            for (Order order : run) {
                listeners.expect("fifo " + order.number());
            }
        }
    }
}
