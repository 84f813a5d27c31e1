import java.io.*;
import java.net.*;
import java.util.*;

/** A threaded server of lines, with a heap that takes a while to collect. */
public class Server {
    static final List<int[]> heap = new ArrayList<>();
    static final Object monitor = new Object();

    public static void main(String[] arguments) throws IOException {
        for (int i = 0; i < 6_000_000; i++) heap.add(new int[2]);
        var listener = new ServerSocket(Integer.parseInt(arguments[0]), 50, InetAddress.getByName("127.0.0.1"));
        while (true) {
            Socket client = listener.accept();
            new Thread(() -> serve(client), "handler").start();
        }
    }

    static void serve(Socket client) {
        try (var lines = new BufferedReader(new InputStreamReader(client.getInputStream()))) {
            for (String line; (line = lines.readLine()) != null; ) {
                if (line.equals("collect")) new Thread(System::gc, "cleaner").start();
                if (line.equals("hold")) new Thread(Server::hold, "reporter").start();
                synchronized (monitor) {
                    client.getOutputStream().write("ok\n".getBytes());
                }
            }
        } catch (IOException gone) {
            return;
        }
    }

    static void hold() {
        synchronized (monitor) {
            java.util.concurrent.locks.LockSupport.parkNanos(250_000_000);
        }
    }
}
