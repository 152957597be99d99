const { Client } = require("pg");
const pgvector = require("pgvector/pg");
const { SparseVector } = require("pgvector");

async function main() {
  const client = new Client();
  await client.connect();
  await client.query("CREATE EXTENSION IF NOT EXISTS vector");
  await pgvector.registerTypes(client);
  await client.query("CREATE TABLE items (id serial, v vector(3), h halfvec(3), s sparsevec(3))");
  await client.query("CREATE INDEX ON items USING hnsw (v vector_l2_ops)");
  for (const row of [[0, 0, -3], [1, 2.5, 0]]) {
    const values = [row, row, new SparseVector(row)].map(pgvector.toSql);
    await client.query("INSERT INTO items (v, h, s) VALUES ($1, $2, $3)", values);
  }

  await client.query("SET enable_seqscan = off");
  const nearest = "SELECT * FROM items ORDER BY v <-> $1 LIMIT 5";
  for (const { id, v, h, s } of (await client.query(nearest, [pgvector.toSql([1, 2, 0])])).rows) {
    console.log(`${id} ${JSON.stringify(v)} ${JSON.stringify(h)} ${pgvector.toSql(s)}`);
  }

  // The driver sends a bare array as {"4","5","6"}.
  console.log((await client.query("SELECT $1::vector::text AS v", [[4, 5, 6]])).rows[0].v);
  await client.query(nearest, [pgvector.toSql([1, 2])]).catch((error) => console.log(error.code));
  await client.end();
}

main();
