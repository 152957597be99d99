import com.pgvector.PGhalfvec;
import com.pgvector.PGsparsevec;
import com.pgvector.PGvector;
import java.sql.DriverManager;
import java.sql.SQLException;

public class Client {
    public static void main(String[] arguments) throws SQLException {
        try (var connection = DriverManager.getConnection(arguments[0])) {
            var statement = connection.createStatement();
            statement.execute("CREATE EXTENSION IF NOT EXISTS vector");
            PGvector.registerTypes(connection);
            statement.execute("CREATE TABLE items (id serial, v vector(3), h halfvec(3), s sparsevec(3))");
            statement.execute("CREATE INDEX ON items USING hnsw (v vector_l2_ops)");
            var insert = connection.prepareStatement("INSERT INTO items (v, h, s) VALUES (?, ?, ?)");
            for (float[] row : new float[][] {{0, 0, -3}, {1, 2.5f, 0}}) {
                insert.setObject(1, new PGvector(row));
                insert.setObject(2, new PGhalfvec(row));
                insert.setObject(3, new PGsparsevec(row));
                insert.addBatch();
            }
            insert.executeBatch();

            statement.execute("SET enable_seqscan = off");
            var nearest = connection.prepareStatement("SELECT * FROM items ORDER BY v <-> ? LIMIT 5");
            nearest.setObject(1, new PGvector(new float[] {1, 2, 0}));
            for (var rows = nearest.executeQuery(); rows.next(); ) {
                var line = String.format("%d %s %s %s", rows.getInt("id"), (PGvector) rows.getObject("v"),
                        (PGhalfvec) rows.getObject("h"), (PGsparsevec) rows.getObject("s"));
                System.out.println(line.replace(".0", ""));
            }

            var cast = connection.prepareStatement("SELECT ?::vector::text");
            cast.setObject(1, new float[] {4, 5, 6});
            for (var rows = cast.executeQuery(); rows.next(); ) {
                System.out.println(rows.getString(1));
            }
            nearest.setObject(1, new PGvector(new float[] {1, 2}));
            try {
                nearest.executeQuery();
            } catch (SQLException error) {
                System.out.println(error.getSQLState());
            }
        }
    }
}
