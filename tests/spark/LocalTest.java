/** What can be seen from within one JVM. java.sh gives it Host's library and mounts of its own. */
public final class LocalTest {
    public static void main(String[] arguments) {
        Harness.run(() -> {
            Outputs.test();
            Fallbacks.test();
            Pushes.testSettings();
            Hashes.test();
            Tables.test();
            Harness.expect(Host.watch(), "the plugin has not loaded its library");
            Pressure.test();
            Sorts.test();
            Failures.test();
            Sorts.testWithoutUring();
        });
    }
}
