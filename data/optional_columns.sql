-- The optional columns, which imported and demo databases add to the base schema.
ALTER TABLE products ADD COLUMN brand TEXT;
ALTER TABLE products ADD COLUMN cost NUMERIC;

ALTER TABLE orders ADD COLUMN payment_method TEXT;
ALTER TABLE orders ADD COLUMN coupon_code TEXT;
ALTER TABLE orders ADD COLUMN country TEXT;
ALTER TABLE orders ADD COLUMN shipped_at TEXT;
ALTER TABLE orders ADD COLUMN cancelled_at TEXT;
ALTER TABLE orders ADD COLUMN refunded_at TEXT;
ALTER TABLE orders ADD COLUMN total NUMERIC;

ALTER TABLE order_items ADD COLUMN discount NUMERIC;
ALTER TABLE order_items ADD COLUMN tax NUMERIC;
ALTER TABLE order_items ADD COLUMN tax_rate NUMERIC;
ALTER TABLE order_items ADD COLUMN cost NUMERIC;
