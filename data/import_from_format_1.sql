-- Fills the tables of format 2 from those of format 1, which have been renamed to old_orders and old_buyers.
INSERT INTO import_stores (channel) SELECT DISTINCT channel FROM old_orders;

-- Format 1 stored 0 where an export had no refunds, so a channel records refunds (2) or returns (4) only if it has some.
INSERT INTO imports (id, run, file, modified_at, store, requested_channel, first_day, last_day, row_count, capabilities)
SELECT id, 0, '(earlier imports)', 0, id, channel, first_day, last_day, coalesce(row_count, 0), coalesce(capabilities, 0)
FROM import_stores LEFT JOIN (
    SELECT channel, substr(min(ordered_at), 1, 10) AS first_day, substr(max(ordered_at), 1, 10) AS last_day,
           count(*) AS row_count,
           169 + 2 * (total(refunded) > 0) + 4 * (total(status = 'returned') > 0) + 64 * (count(customer_id) > 0) AS capabilities
    FROM orders GROUP BY channel
) USING (channel);

INSERT INTO import_orders (store, number, order_id, import, hash)
SELECT id, number, order_id, id, 0 FROM old_orders JOIN import_stores USING (channel);

INSERT INTO import_products
SELECT DISTINCT product_id, id, product_id, product_id, product_name, category, NULL
FROM order_items JOIN orders USING (order_id) JOIN import_stores USING (channel) JOIN products USING (product_id);
-- A product without lines may be that of a deleted order, in any store.
INSERT INTO import_products
SELECT product_id, id, product_id, product_id, product_name, category, NULL FROM products, import_stores
WHERE product_id NOT IN (SELECT code FROM import_products);
INSERT INTO import_product_versions SELECT code, store, store, name, category, brand FROM import_products;

UPDATE import_counters SET last_serial = (SELECT coalesce(max(id), 0) FROM old_buyers);
INSERT INTO import_identities SELECT identity, printf('C%06d', id) FROM old_buyers WHERE instr(identity, '@');
-- A private member id had no store. It gets each of those in which its customer has ordered.
INSERT OR IGNORE INTO import_identities
SELECT import_stores.id || ':' || identity, customer_id
FROM orders JOIN import_stores USING (channel)
JOIN old_buyers ON old_buyers.id = CAST(substr(customer_id, 2) AS INTEGER) AND customer_id = printf('C%06d', old_buyers.id);
INSERT OR IGNORE INTO import_identities
SELECT id || ':' || substr(customer_id, length(channel) + 2), customer_id
FROM customers JOIN import_stores ON substr(customer_id, 1, length(channel) + 1) = channel || ':';
INSERT OR IGNORE INTO import_identities SELECT lower(email), customer_id FROM customers WHERE instr(email, '@');

DROP TABLE old_orders;
DROP TABLE old_buyers;
