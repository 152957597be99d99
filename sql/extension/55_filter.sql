
-- Filter columns. Each method gets a copy of these B-tree operator families and of their default classes,
-- with 20 added to each strategy number. The operators being the built-in ones, those that are leakproof
-- reach the index under row-level security.
DO $$
DECLARE
    method record;
    family record;
    class record;
    target pg_catalog.name;
BEGIN
    FOR method IN
        SELECT oid, amname FROM pg_catalog.pg_am WHERE amname IN ('hnsw', 'ivfpq', 'ivfflat', 'lsh', 'bm25')
    LOOP
        FOR family IN
            SELECT f.oid, f.opfname, pg_catalog.array_agg(DISTINCT amoplefttype) AS types,
                   pg_catalog.string_agg(pg_catalog.format('OPERATOR %s %s', amopstrategy + 20::smallint,
                                                           amopopr::pg_catalog.regoperator), ', ') AS operators
            FROM pg_catalog.pg_opfamily f
            JOIN pg_catalog.pg_am am ON am.oid = f.opfmethod
            JOIN pg_catalog.pg_amop ON amopfamily = f.oid
            WHERE am.amname = 'btree'
              AND f.opfnamespace = 'pg_catalog'::pg_catalog.regnamespace::pg_catalog.oid
              AND f.opfname IN ('bool_ops', 'integer_ops', 'float_ops', 'numeric_ops', 'text_ops', 'uuid_ops',
                                'datetime_ops', 'enum_ops')
              AND 'pg_catalog.name'::pg_catalog.regtype::pg_catalog.oid NOT IN (amoplefttype, amoprighttype)
            GROUP BY f.oid, f.opfname
        LOOP
            -- A type has one default class for each method, so the class that searches text also filters it.
            SELECT f.opfname INTO target
            FROM pg_catalog.pg_opclass JOIN pg_catalog.pg_opfamily f ON f.oid = opcfamily
            WHERE opcmethod = method.oid AND opcdefault AND opcintype = ANY (family.types);
            IF NOT FOUND THEN
                target := family.opfname;
                EXECUTE pg_catalog.format('CREATE OPERATOR FAMILY %I USING %I', target, method.amname);
                FOR class IN
                    SELECT opcname, opcintype::pg_catalog.regtype AS type FROM pg_catalog.pg_opclass
                    WHERE opcfamily = family.oid AND opcdefault AND opcintype = ANY (family.types)
                LOOP
                    EXECUTE pg_catalog.format(
                        'CREATE OPERATOR CLASS %1$I DEFAULT FOR TYPE %2$s USING %3$I FAMILY %4$I AS STORAGE %2$s',
                        class.opcname, class.type, method.amname, target);
                    EXECUTE pg_catalog.format('COMMENT ON OPERATOR CLASS %I USING %I IS %L',
                                              class.opcname, method.amname, 'a filter column');
                END LOOP;
                EXECUTE pg_catalog.format('COMMENT ON OPERATOR FAMILY %I USING %I IS %L',
                                          target, method.amname, 'comparisons on filter columns');
            END IF;
            EXECUTE pg_catalog.format('ALTER OPERATOR FAMILY %I USING %I ADD %s',
                                      target, method.amname, family.operators);
        END LOOP;
    END LOOP;
END
$$;
