-- What format 2 of an imported database adds to the base schema and its optional columns.

-- The product's code in its channel, where that is not product_id.
ALTER TABLE order_items ADD COLUMN source_code TEXT;
ALTER TABLE import_settings ADD COLUMN timezone_origin TEXT NOT NULL DEFAULT 'stated';

-- One row: the last serial number that a customer was given.
CREATE TABLE import_counters (last_serial INTEGER NOT NULL);
INSERT INTO import_counters VALUES (0);

-- A store is one numbering of orders. It keeps its id when its channel is renamed.
CREATE TABLE import_stores (id INTEGER PRIMARY KEY, channel TEXT NOT NULL UNIQUE);

-- One row for each imported table. A product master has no store, and run 0 is what format 1 held.
CREATE TABLE imports (
    id                INTEGER PRIMARY KEY AUTOINCREMENT,
    run               INTEGER NOT NULL,
    imported_at       TEXT,
    file              TEXT NOT NULL,
    modified_at       INTEGER NOT NULL, -- in nanoseconds since 1970
    store             INTEGER,
    requested_channel TEXT,
    is_channel_named  INTEGER NOT NULL DEFAULT 0,
    first_day         TEXT,
    last_day          TEXT,
    row_count         INTEGER NOT NULL, -- orders or products
    capabilities      INTEGER NOT NULL DEFAULT 0,
    is_removed        INTEGER NOT NULL DEFAULT 0 -- its file has left the directory
);

-- The version of each order that the base tables hold. order_id is null if that version is no placed order, and
-- former_id is then the id that it had or would have.
CREATE TABLE import_orders (
    store INTEGER, number TEXT, order_id TEXT, import INTEGER NOT NULL, updated_at INTEGER, hash INTEGER NOT NULL,
    is_deleted INTEGER NOT NULL DEFAULT 0, former_id TEXT, PRIMARY KEY (store, number)
) WITHOUT ROWID;

-- Every other version, so that an import can be taken back. state is JSON, or null if it equals the current one.
-- The current version is here too if the base tables hold it with values of other versions filled in.
CREATE TABLE import_versions (
    store INTEGER, number TEXT, import INTEGER, updated_at INTEGER, customer_id TEXT, state TEXT,
    PRIMARY KEY (store, number, import)
) WITHOUT ROWID;

CREATE TABLE import_set_aside (import INTEGER NOT NULL, number TEXT NOT NULL, day TEXT, amount NUMERIC, problem TEXT NOT NULL);

-- An identity is an e-mail address in lower case, or STORE:MEMBER.
CREATE TABLE import_identities (identity TEXT PRIMARY KEY, customer_id TEXT NOT NULL) WITHOUT ROWID;

-- What each import changed in customers that were stored before it. A null customer_id marks an added identity.
CREATE TABLE import_old_customers (
    import INTEGER, customer_id TEXT, name TEXT, email TEXT, phone TEXT, PRIMARY KEY (import, customer_id)
) WITHOUT ROWID;
CREATE TABLE import_old_identities (import INTEGER, identity TEXT, customer_id TEXT, PRIMARY KEY (import, identity)) WITHOUT ROWID;
CREATE TABLE import_merged_orders (
    import INTEGER, store INTEGER, number TEXT, old_id TEXT, new_id TEXT, PRIMARY KEY (import, store, number, old_id)
) WITHOUT ROWID;

-- The customer that each merged one became, for an order that `restore` brings back.
CREATE TABLE import_merged_customers (old_id TEXT PRIMARY KEY, new_id TEXT NOT NULL, import INTEGER NOT NULL) WITHOUT ROWID;

-- own_id is the product's id without a master, and product_id the one that lines have.
CREATE TABLE import_products (
    code TEXT, store INTEGER, own_id TEXT NOT NULL, product_id TEXT NOT NULL, name TEXT, category TEXT, brand TEXT,
    PRIMARY KEY (code, store)
) WITHOUT ROWID;
CREATE INDEX import_products_by_own_id ON import_products (own_id);
CREATE INDEX import_products_by_product_id ON import_products (product_id);

-- What each import says of a product. Its row of import_products combines these, the newest file last.
CREATE TABLE import_product_versions (
    code TEXT, store INTEGER, import INTEGER, name TEXT, category TEXT, brand TEXT, PRIMARY KEY (code, store, import)
) WITHOUT ROWID;

-- For each product and each alias, the row of the latest import applies.
CREATE TABLE import_master (
    product_id TEXT, import INTEGER, name TEXT, category TEXT, brand TEXT, cost NUMERIC, PRIMARY KEY (product_id, import)
) WITHOUT ROWID;
CREATE TABLE import_aliases (alias TEXT, product_id TEXT, import INTEGER, PRIMARY KEY (alias, product_id, import)) WITHOUT ROWID;

-- The files of a served directory as they were last seen.
CREATE TABLE import_files (
    file        TEXT PRIMARY KEY,
    stamp       TEXT NOT NULL,
    channel     TEXT,
    problem     TEXT, -- why orders that it seems to hold were not read
    has_failed  INTEGER NOT NULL, -- none of it was read
    join_traits INTEGER NOT NULL,
    join_stamp  TEXT -- changes with any file that it is joined with
) WITHOUT ROWID;
