import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedMethod;
import jdk.jfr.consumer.RecordingFile;

/** Profiles itself into a file, and prints each sample's profile, leaf and weight from that. */
public final class Profiled {
    private static final Duration PERIOD = Duration.ofMillis(7);
    private static volatile Object sink;

    @Name("app.Work")
    static final class Work extends Event {}

    private Profiled() {}

    private static void burn() {
        long end = System.nanoTime() + 400_000_000;
        while (System.nanoTime() < end) {
            byte[] bytes = new byte[20_000];
            for (int i = 1; i < bytes.length; i++) {
                bytes[i] = (byte) (bytes[i - 1] * 31 + i);
            }
            sink = bytes;
        }
    }

    private static void pause() {
        LockSupport.parkNanos(300_000_000);
    }

    private static String leaf(RecordedEvent event) {
        RecordedMethod method = event.getStackTrace().getFrames().get(0).getMethod();
        return method.getType().getName() + "." + method.getName();
    }

    private static void print(RecordedEvent event) throws ClassNotFoundException {
        String type = event.getEventType().getName();
        if (type.equals("jdk.ExecutionSample")) {
            System.out.println("cpu\t" + leaf(event) + "\t" + PERIOD.toNanos());
        } else if (type.equals("jdk.ThreadPark") && event.getClass("parkedClass") == null) {
            System.out.println("locks\t" + leaf(event) + "\t" + event.getDuration().toNanos());
        } else if (type.equals("jdk.ObjectAllocationSample")) {
            String name = event.getClass("objectClass").getName();
            name = name.startsWith("[") ? Class.forName(name).getTypeName() : name;
            System.out.println("heap\t" + name + "\t" + event.getLong("weight"));
        }
    }

    public static void main(String[] arguments) throws Exception {
        Path path = Path.of(arguments[0]);
        try (Recording recording = new Recording()) {
            recording.enable("jdk.ActiveSetting");
            recording.enable("jdk.ExecutionSample").withPeriod(PERIOD);
            recording.enable("jdk.ObjectAllocationSample").withStackTrace();
            recording.enable("jdk.ThreadPark").withStackTrace().withoutThreshold();
            recording.start();
            burn();
            new LinkedBlockingQueue<>().poll(20, TimeUnit.MILLISECONDS); // No wait for a lock.
            for (int i = 0; i < 100; i++) {
                Work work = new Work();
                work.begin();
                if (i == 50) {
                    pause();
                }
                work.commit();
            }
            recording.stop();
            recording.dump(path);
        }
        for (RecordedEvent event : RecordingFile.readAllEvents(path)) {
            print(event);
        }
    }
}
