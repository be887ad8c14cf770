import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/** Runs SQL in a local Flink of two slots, exactly once, until the last statement has ended: "CHECKPOINT_URL STATEMENT...". */
public class RunFlink {
  public static void main(String[] args) throws Exception {
    var settings = Configuration.fromMap(Map.of(
        "taskmanager.numberOfTaskSlots", "2",
        "pipeline.object-reuse", "true",
        "execution.checkpointing.mode", "EXACTLY_ONCE",
        // As sluice's ROLL_INTERVAL. The end of the input makes a checkpoint at once.
        "execution.checkpointing.interval", "5 min",
        "execution.checkpointing.dir", args[0],
        "restart-strategy.type", "none",
        "table.local-time-zone", "UTC",
        "rest.bind-address", "127.0.0.1",
        "jobmanager.bind-host", "127.0.0.1",
        "taskmanager.bind-host", "127.0.0.1"));
    var tables = StreamTableEnvironment.create(StreamExecutionEnvironment.createLocalEnvironment(2, settings));
    for (int i = 1; i < args.length; i++) {
      tables.executeSql(args[i]).await();
    }
    System.exit(0);
  }
}
