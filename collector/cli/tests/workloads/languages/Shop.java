/** Spends 70% of its work in `price` and 30% in `count`, and waits in `awaitSupplier`. */
public class Shop {
    static volatile long sink = 1;

    static long mix(long value, long rounds) {
        for (long n = 0; n < rounds; n++) value = value * 6364136223846793005L + (value >>> 29);
        return value;
    }

    static void price() {
        sink = mix(sink, 70_000);
    }

    static void count() {
        sink = mix(sink, 30_000);
    }

    static void awaitSupplier() throws InterruptedException {
        Thread.sleep(40); // The waiting line.
    }

    public static void main(String[] arguments) throws InterruptedException {
        for (int round = 0; round < Integer.parseInt(arguments[0]); round++) {
            for (int step = 0; step < 600; step++) {
                price();
                count();
            }
            awaitSupplier();
        }
    }
}
