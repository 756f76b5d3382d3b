import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.LockSupport;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;
import jdk.jfr.StackTrace;

/**
 * What subject.c and flightrec.c are, for the JDK's recorder. It has no floor, and gives 0 for it.
 * Usage: Subject SHAPE VARIETY THREADS FILE
 */
public final class Subject {
    private static final long SECOND = 1_000_000_000L;
    private static final long CATCH_UP = SECOND / 100;
    private static final int BURST = 10_000;
    private static final int INPUTS = 1 << 16;
    private static final int TAIL_BINS = 100_000;
    /** With five more, a stack has 20 frames. */
    private static final int DEPTH = 15;

    private static final int[] STATUS = new int[INPUTS];
    private static final int[] RANDOM = new int[INPUTS];
    private static final String[] PATH = new String[INPUTS];

    private static String shape;
    private static Phaser together;
    private static long[] emitted;
    private static double[] eventNs;

    private abstract static class Numbers extends Event {
        long counter;
        int status;
        int random;

        final void fill(long i) {
            counter = i;
            status = STATUS[(int) i & INPUTS - 1];
            random = RANDOM[(int) i & INPUTS - 1];
        }
    }

    @Name("bench.Three")
    @StackTrace(false)
    private static final class Three extends Numbers { }

    @Name("bench.Text")
    @StackTrace(false)
    private static final class Text extends Numbers {
        String path;
    }

    @Name("bench.Deep")
    private static final class Deep extends Numbers { }

    @Name("bench.Brief")
    @StackTrace(false)
    private static final class Brief extends Numbers { }

    private Subject() { }

    private static void emitThree(long first, long end) {
        for (long i = first; i < end; i++) {
            Three event = new Three();
            event.fill(i);
            event.commit();
        }
    }

    private static void emitText(long first, long end) {
        for (long i = first; i < end; i++) {
            Text event = new Text();
            event.fill(i);
            event.path = PATH[(int) i & INPUTS - 1];
            event.commit();
        }
    }

    private static void emitBrief(long first, long end) {
        for (long i = first; i < end; i++) {
            Brief event = new Brief();
            event.begin();
            event.fill(i);
            event.commit();
        }
    }

    private static void descend(int depth, long first, long end) {
        if (depth > 0) {
            descend(depth - 1, first, end);
            return;
        }
        for (long i = first; i < end; i++) {
            Deep event = new Deep();
            event.fill(i);
            event.commit();
        }
    }

    private static void emit(int thread, int count) {
        long first = emitted[thread];
        emitted[thread] += count;
        switch (shape) {
            case "three" -> emitThree(first, first + count);
            case "string", "label" -> emitText(first, first + count);
            case "brief" -> emitBrief(first, first + count);
            case "stack" -> descend(DEPTH, first, first + count);
            default -> throw new IllegalArgumentException(shape);
        }
    }

    private static void burst(int thread) {
        together.arriveAndAwaitAdvance();
        long began = System.nanoTime();
        emit(thread, BURST);
        eventNs[thread] = (double) (System.nanoTime() - began) / BURST;
        together.arriveAndAwaitAdvance();
    }

    private static String paced(long rate, long count) {
        long began = System.nanoTime();
        long due = began;
        for (long done = 0; done < count; done += BURST) {
            long ahead = due - System.nanoTime();
            if (ahead > SECOND / 500) {
                LockSupport.parkNanos(ahead);
            }
            due += BURST * SECOND / rate + Math.max(-ahead - CATCH_UP, 0);
            emit(0, BURST);
        }
        return String.valueOf((double) (System.nanoTime() - began) / SECOND);
    }

    private static String tail(long rate, long count) {
        int[] bins = new int[TAIL_BINS];
        long due = System.nanoTime();
        for (long i = 0; i < count; i++) {
            long began;
            do {
                began = System.nanoTime();
            } while (began < due);
            emitThree(emitted[0], ++emitted[0]);
            bins[(int) Math.min(System.nanoTime() - began, TAIL_BINS - 1)]++;
            due = (began - due > CATCH_UP ? began : due) + SECOND / rate;
        }
        StringBuilder answer = new StringBuilder();
        long below = 0;
        int ns = 0;
        for (double share : new double[] {0.5, 0.999, 0.9999}) {
            while (below + bins[ns] < share * count) {
                below += bins[ns++];
            }
            answer.append(ns).append(' ');
        }
        return answer.toString();
    }

    private static String obey(String[] order) {
        StringBuilder answer = new StringBuilder();
        switch (order[0]) {
            case "burst" -> {
                burst(0);
                for (double ns : eventNs) {
                    answer.append(ns).append(" 0 ");
                }
            }
            case "paced" -> answer.append(paced(Long.valueOf(order[1]), Long.valueOf(order[2])));
            case "tail" -> answer.append(tail(Long.valueOf(order[1]), Long.valueOf(order[2])));
            case "stop" -> answer.append(Arrays.stream(emitted).sum());
            default -> throw new IllegalArgumentException(order[0]);
        }
        return answer.toString();
    }

    private static void drawInputs(int variety) {
        Random chance = new Random(1);
        for (int i = 0; i < INPUTS; i++) {
            STATUS[i] = new int[] {200, 200, 404, 500}[chance.nextInt(4)];
            RANDOM[i] = chance.nextInt(INPUTS);
            PATH[i] = String.format("/api/v1/orders/%04d/view", chance.nextInt(variety)).intern();
        }
    }

    /** The file is written when the input ends, so that this copy is no part of any figure. */
    public static void main(String[] args) throws Exception {
        int threads = Integer.parseInt(args[2]);
        shape = args[0];
        drawInputs(Integer.parseInt(args[1]));
        together = new Phaser(threads);
        emitted = new long[threads];
        eventNs = new double[threads];
        Recording recording = new Recording();
        recording.enable(Brief.class).withThreshold(Duration.ofMillis(500));
        recording.setDestination(Path.of(args[3]));
        recording.start();
        if (shape.equals("brief")) {
            Brief event = new Brief();
            event.begin();
            Thread.sleep(600);
            event.commit();
        }
        for (int i = 1; i < threads; i++) {
            int number = i;
            Thread thread = new Thread(() -> {
                while (true) {
                    burst(number);
                }
            });
            thread.setDaemon(true);
            thread.start();
        }
        System.out.println("0");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            System.out.println(obey(line.split(" ")));
        }
        recording.stop();
    }
}
