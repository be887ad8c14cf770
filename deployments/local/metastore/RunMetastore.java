import java.io.*;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.net.*;
import java.nio.file.*;
import java.security.*;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.*;
import java.util.regex.Pattern;
import javax.jdo.JDOHelper;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.datanucleus.api.jdo.JDOPersistenceManagerFactory;
import org.datanucleus.store.schema.SchemaAwareStoreManager;

/** Runs the metastore of Hive 2.3, 3.1 or 4.0: "prepare DERBY_URL", or "serve PORT [CERT KEY KEYSTORE PASSWORD]". */
public class RunMetastore {
  public static void main(String[] args) throws Throwable {
    if (args[0].equals("prepare")) {
      prepare(args[1]);
      System.exit(0);
    }
    if (args.length > 2) {
      writeKeyStore(args[2], args[3], args[4], args[5].toCharArray());
    }
    if (Boolean.getBoolean("clobs") && new File("clobs").createNewFile()) {
      try (var connection = DriverManager.getConnection("jdbc:derby:db", "APP", "mine")) {
        connection.createStatement().execute("ALTER TABLE TABLE_PARAMS DROP COLUMN PARAM_VALUE");
        connection.createStatement().execute("ALTER TABLE TABLE_PARAMS ADD COLUMN PARAM_VALUE CLOB");
      }
    }
    listenOnLoopbackOnly();
    HiveMetaStore.main(new String[] {"-p", args[1]});
  }

  /** Makes the database's tables from Hive's own mapping, since its jars lack its SQL scripts. */
  static void prepare(String url) throws Exception {
    Set<String> classes = new TreeSet<>();
    String mapping = new String(ClassLoader.getSystemResourceAsStream("package.jdo").readAllBytes());
    Pattern.compile("<class\\s+name=\"(\\w+)\"").matcher(mapping).results()
        .forEach(found -> classes.add("org.apache.hadoop.hive.metastore.model." + found.group(1)));
    var factory = (JDOPersistenceManagerFactory) JDOHelper.getPersistenceManagerFactory(Map.of(
        "javax.jdo.PersistenceManagerFactoryClass", JDOPersistenceManagerFactory.class.getName(),
        "javax.jdo.option.ConnectionDriverName", "org.apache.derby.jdbc.EmbeddedDriver",
        "javax.jdo.option.ConnectionURL", url + ";create=true",
        "javax.jdo.option.ConnectionUserName", "APP",
        "javax.jdo.option.ConnectionPassword", "mine",
        "datanucleus.connectionPoolingType", "None",
        "datanucleus.identifierFactory", "datanucleus1",
        "datanucleus.rdbms.useLegacyNativeValueStrategy", "true",
        "datanucleus.schema.autoCreateAll", "true"));
    ((SchemaAwareStoreManager) factory.getNucleusContext().getStoreManager()).createSchemaForClasses(classes, new Properties());
    try (var connection = DriverManager.getConnection(url, "APP", "mine")) {
      connection.createStatement().execute("CREATE TABLE SEQUENCE_TABLE (SEQUENCE_NAME VARCHAR(256) NOT NULL PRIMARY KEY, NEXT_VAL BIGINT NOT NULL)");
    }
    prepareLocks(url);
    try {
      DriverManager.getConnection(url + ";shutdown=true");
    } catch (SQLException e) {
      if (!"08006".equals(e.getSQLState())) { // which is how Derby says that it has shut down
        throw e;
      }
    }
  }

  /** Makes the tables of locks and transactions, which the mapping lacks. Hive 2 and 3 have a class for that. */
  static void prepareLocks(String url) throws Exception {
    try {
      Method prepDb = Arrays.stream(Class.forName("org.apache.hadoop.hive.metastore.txn.TxnDbUtil").getMethods())
          .filter(method -> method.getName().equals("prepDb")).findFirst().orElseThrow();
      var conf = (Configuration) prepDb.getParameterTypes()[0].getConstructor().newInstance();
      conf.set("javax.jdo.option.ConnectionURL", url);
      prepDb.invoke(null, conf);
    } catch (ClassNotFoundException hive4) {
      try (var connection = DriverManager.getConnection(url, "APP", "mine")) {
        for (String statement : HIVE_4_LOCKS.split(";")) {
          connection.createStatement().execute(statement);
        }
      }
    }
  }

  /** What Hive 4 needs for locks outside transactions. */
  static final String HIVE_4_LOCKS = """
      CREATE TABLE HIVE_LOCKS (HL_LOCK_EXT_ID BIGINT NOT NULL, HL_LOCK_INT_ID BIGINT NOT NULL, HL_TXNID BIGINT NOT NULL,
        HL_DB VARCHAR(128) NOT NULL, HL_TABLE VARCHAR(256), HL_PARTITION VARCHAR(767), HL_LOCK_STATE CHAR(1) NOT NULL,
        HL_LOCK_TYPE CHAR(1) NOT NULL, HL_LAST_HEARTBEAT BIGINT NOT NULL, HL_ACQUIRED_AT BIGINT, HL_USER VARCHAR(128) NOT NULL,
        HL_HOST VARCHAR(128) NOT NULL, HL_HEARTBEAT_COUNT INTEGER, HL_AGENT_INFO VARCHAR(128), HL_BLOCKEDBY_EXT_ID BIGINT,
        HL_BLOCKEDBY_INT_ID BIGINT, PRIMARY KEY (HL_LOCK_EXT_ID, HL_LOCK_INT_ID));
      CREATE TABLE NEXT_LOCK_ID (NL_NEXT BIGINT NOT NULL);
      INSERT INTO NEXT_LOCK_ID VALUES (1);
      CREATE TABLE AUX_TABLE (MT_KEY1 VARCHAR(128) NOT NULL, MT_KEY2 BIGINT NOT NULL, MT_COMMENT VARCHAR(255),
        PRIMARY KEY (MT_KEY1, MT_KEY2))""";

  /** Hive 2 and 3 have no setting for their address. So this makes the JVM's wildcard address the loopback one. */
  static void listenOnLoopbackOnly() throws Exception {
    Field family = InetAddress.class.getDeclaredField("impl");
    family.setAccessible(true);
    Field wildcard = family.get(null).getClass().getDeclaredField("anyLocalAddress");
    wildcard.setAccessible(true);
    wildcard.set(family.get(null), InetAddress.getLoopbackAddress());
    if (!new InetSocketAddress(0).getAddress().isLoopbackAddress()) {
      throw new IllegalStateException("this Java would listen on every interface");
    }
  }

  static void writeKeyStore(String certFile, String keyFile, String store, char[] password) throws Exception {
    var certificate = CertificateFactory.getInstance("X.509").generateCertificate(new FileInputStream(certFile));
    byte[] key = Base64.getMimeDecoder().decode(Files.readString(Path.of(keyFile)).replaceAll("-----[A-Z ]+-----", ""));
    KeyStore keys = KeyStore.getInstance("JKS");
    keys.load(null, null);
    keys.setKeyEntry("metastore", KeyFactory.getInstance(certificate.getPublicKey().getAlgorithm()).generatePrivate(new PKCS8EncodedKeySpec(key)),
        password, new java.security.cert.Certificate[] {certificate});
    try (OutputStream out = new FileOutputStream(store)) {
      keys.store(out, password);
    }
  }
}
