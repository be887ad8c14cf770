import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.catalog.Namespace;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;

/** Runs Iceberg's own REST catalog on loopback: "PORT SQLITE_FILE WAREHOUSE". */
public class RunRESTCatalog {
  public static void main(String[] args) throws Exception {
    var catalog = new JdbcCatalog();
    // Iceberg copies the settings before HDFS would add its own file to them.
    var conf = new Configuration();
    conf.addResource("hdfs-site.xml");
    catalog.setConf(conf);
    catalog.initialize("rest", Map.of(
        "uri", "jdbc:sqlite:" + args[1] + "?busy_timeout=60000&synchronous=OFF",
        "warehouse", args[2],
        "jdbc.schema-version", "V1"));
    if (!catalog.namespaceExists(Namespace.of("default"))) {
      catalog.createNamespace(Namespace.of("default"));
    }
    var context = new ServletContextHandler(ServletContextHandler.NO_SESSIONS);
    context.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(context);
    server.start();
    server.join();
  }
}
