package com.example;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;

/** Orders DATABASE COUNT: adds rows to an H2 database, syncs each, and waits for a line of input. */
public class Orders {
    static void place(Statement statement, int id) throws SQLException {
        statement.execute("INSERT INTO orders VALUES(" + id + ")");
        statement.execute("CHECKPOINT SYNC"); // the sync
    }

    public static void main(String[] arguments) throws Exception {
        try (Connection connection = DriverManager.getConnection("jdbc:h2:" + arguments[0])) {
            Statement statement = connection.createStatement();
            statement.execute("CREATE TABLE orders(id INT PRIMARY KEY)");
            for (int id = 0; id < Integer.parseInt(arguments[1]); id++)
                place(statement, id);
            System.out.println("placed");
            System.in.read();
        }
    }
}
