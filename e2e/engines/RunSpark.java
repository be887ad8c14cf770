import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.util.*;
import org.apache.spark.sql.*;

/**
 * Runs scripts of SQL in one local Spark, and gives the rows of each one's last statement as JSON.
 * It has a metastore of its own, unless the property spark.hadoop.hive.metastore.uris names one.
 */
public class RunSpark {
  public static void main(String[] args) throws Exception {
    ObjectMapper json = new ObjectMapper();
    SparkSession spark = SparkSession.builder().master("local[1]").enableHiveSupport()
        .config("spark.ui.enabled", false).config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1").config("spark.sql.shuffle.partitions", 1).getOrCreate();
    spark.sparkContext().setLogLevel("OFF");
    Map<String, String> exact = Map.of("ignoreNullFields", "false",
        "timestampFormat", "yyyy-MM-dd HH:mm:ss.SSSSSSSSS", "timestampNTZFormat", "yyyy-MM-dd HH:mm:ss.SSSSSSSSS");
    List<Object> results = new ArrayList<>();
    for (String[] script : json.readValue(new File(args[0]), String[][].class)) {
      try {
        SparkSession session = spark.newSession();
        String database = "script" + results.size();
        session.sql("CREATE DATABASE IF NOT EXISTS " + database);
        session.sql("USE " + database);
        Dataset<Row> last = null;
        for (String statement : script) {
          last = session.sql(statement);
        }
        results.add(Map.of("rows", last.select(functions.to_json(functions.struct("*"), exact)).as(Encoders.STRING()).collectAsList()));
      } catch (Exception | LinkageError e) {
        results.add(Map.of("error", e.toString()));
      }
    }
    json.writeValue(new File(args[1]), results);
    System.exit(0);
  }
}
