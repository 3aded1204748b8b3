-- What the demo shop adds to the base schema and its optional columns.

-- With this index, reports need not check for duplicate lines.
CREATE UNIQUE INDEX items_by_key ON order_items (order_id, order_item_id);

-- One row. The times are seconds since the earliest time that can be stored.
CREATE TABLE demo_state (fingerprint TEXT, written_until INTEGER, next_event_at INTEGER);
