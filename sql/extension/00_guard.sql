\echo Use "CREATE EXTENSION pg_braid" to load this file. \quit
