import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

/** Prints what the JDBC driver learns from the SQL endpoint at the URL in its argument. */
public class Metadata {
  static void print(String title, ResultSet rows, String... columns) throws SQLException {
    List<String> lines = new ArrayList<>();
    while (rows.next()) {
      List<String> values = new ArrayList<>();
      for (String column : columns) values.add(rows.getString(column));
      lines.add(String.join(" ", values));
    }
    System.out.println(title + ": " + String.join(", ", lines));
  }

  public static void main(String[] arguments) throws SQLException {
    try (Connection c = DriverManager.getConnection(arguments[0])) {
      DatabaseMetaData m = c.getMetaData();
      System.out.println("session: " + c.getCatalog() + " " + c.getSchema() + " " + c.getTransactionIsolation() + " " + c.isValid(60));
      print("catalogs", m.getCatalogs(), "TABLE_CAT");
      print("schemas", m.getSchemas(), "TABLE_SCHEM");
      print("tables", m.getTables(null, "SALES", "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE", "REMARKS");
      print("columns", m.getColumns(null, null, "ITEMS", "%"), "COLUMN_NAME", "TYPE_NAME", "DATA_TYPE", "DECIMAL_DIGITS", "IS_NULLABLE");
      print("view", m.getColumns(null, "SALES", "V_TOTAL", null), "COLUMN_NAME", "TYPE_NAME");
      print("key", m.getPrimaryKeys(null, "SALES", "ITEMS"), "COLUMN_NAME", "KEY_SEQ");
      print("index", m.getIndexInfo(null, "SALES", "accounts", false, true), "INDEX_NAME", "COLUMN_NAME");
      print("identifier", m.getBestRowIdentifier(null, "SALES", "accounts", 0, true), "COLUMN_NAME");
      print("imported", m.getImportedKeys(null, "SALES", "ITEMS"), "FK_NAME");
      print("exported", m.getExportedKeys(null, "SALES", "ITEMS"), "FK_NAME");
      print("functions", m.getFunctions(null, null, "%"), "FUNCTION_NAME");
      print("procedures", m.getProcedures(null, null, "%"), "PROCEDURE_NAME");
      print("types of users", m.getUDTs(null, null, "%", null), "TYPE_NAME");
      print("privileges", m.getTablePrivileges(null, "SALES", "ITEMS"), "PRIVILEGE");
      print("column privileges", m.getColumnPrivileges(null, "SALES", "ITEMS", "id"), "PRIVILEGE");
      print("types", m.getTypeInfo(), "TYPE_NAME");
      System.out.println("keywords: " + !m.getSQLKeywords().isEmpty() + " " + (m.getMaxColumnNameLength() > 0));

      // From the fifth run on, the driver prepares on the server and asks for binary values.
      c.setAutoCommit(false);
      try (PreparedStatement s = c.prepareStatement("select id, price * ? as cost, day from ITEMS where day >= ? and name <> ? order by id")) {
        s.setFetchSize(1);
        for (int run = 0; run < 7; run++) {
          s.setBigDecimal(1, new BigDecimal("1.5"));
          s.setDate(2, java.sql.Date.valueOf("2026-01-31"));
          s.setString(3, "it's");
          print("run " + run, s.executeQuery(), "id", "cost", "day");
        }
        ResultSetMetaData columns = s.getMetaData();
        System.out.println("result: " + columns.getColumnTypeName(2) + " " + columns.isNullable(1) + " " + s.getParameterMetaData().getParameterTypeName(2));
      }
      c.commit();
    }
  }
}
