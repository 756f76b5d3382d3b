import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Configuration;
import jdk.jfr.DataAmount;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.Recording;
import jdk.jfr.Timespan;
import jdk.jfr.Timestamp;

/**
 * Writes two recordings with the JDK's own recorder. The first path gets two chunks of requests,
 * and the second all that the JVM tells of itself by default.
 */
public final class Record {
    /** Has the name of one of the sample's types, and other fields. */
    @Name("app.Request")
    static final class Request extends Event {
        long id;
        String path;
        Class<?> handler;
    }

    @Name("app.Kinds")
    static final class Kinds extends Event {
        boolean yes = true;
        byte tiny = -2;
        short small = Short.MIN_VALUE;
        char letter = '\u65e5';
        int whole = -1;
        long least = Long.MIN_VALUE;
        float third = 1f / 3;
        double huge = -1.5e300;
        double nothing = Double.NaN;
        String absent;
        String empty = "";
        String latin = "caf\u00e9\"\n";
        Class<?> array = byte[][].class;
        Thread other;
        @Timespan(Timespan.MILLISECONDS)
        long wait = 1500;
        @Timestamp
        long at = 1700000000123L;
        @DataAmount
        long size = 4096;
    }

    @Name("app.HiddenLogin")
    @Label("hidden label")
    static final class Login extends Event {
        String password = "hidden-password, and long enough to be pooled";
    }

    private Record() {}

    private static void emit(int from) {
        for (int id = from; id < from + 6; id++) {
            Request request = new Request();
            request.begin();
            request.id = id;
            request.path = "/long/enough/to/be/pooled/\u00e9\u65e5\ud83d\ude00/" + id % 2;
            request.handler = String.class;
            request.commit();
        }
    }

    private static void recordRequests(Path path) throws Exception {
        try (Recording recording = new Recording()) {
            recording.start();
            emit(0);
            try (Recording rotation = new Recording()) {
                rotation.start();
                emit(6);
                recording.stop();
            }
            recording.dump(path);
        }
    }

    private static void recordEverything(Path path) throws Exception {
        try (Recording recording = new Recording(Configuration.getConfiguration("default"))) {
            recording.disable("jdk.ModuleExport"); // Thousands, and all alike.
            recording.disable("jdk.SystemProcess"); // Not ours to record.
            recording.enable("jdk.ThreadDump").with("period", "endChunk");
            recording.start();
            CountDownLatch emitted = new CountDownLatch(1);
            Thread tenant = new Thread(() -> {
                emit(12);
                emitted.countDown();
                while (true) {
                    LockSupport.park();
                }
            }, "hidden-tenant");
            tenant.setDaemon(true);
            tenant.start();
            emitted.await();
            emit(18);
            new Login().commit();
            Kinds kinds = new Kinds();
            kinds.other = tenant;
            kinds.commit();
            System.gc();
            recording.stop();
            recording.dump(path);
        }
    }

    public static void main(String[] arguments) throws Exception {
        recordRequests(Path.of(arguments[0]));
        recordEverything(Path.of(arguments[1]));
    }
}
