CREATE INDEX IF NOT EXISTS orders_by_time ON orders (ordered_at);
CREATE INDEX IF NOT EXISTS items_by_order ON order_items (order_id);
