-- Ordinary queries, as a model writes them for run_sql, on a shop with orders from 2024 to 2026.

-- monthly revenue
SELECT strftime('%Y-%m', o.ordered_at) AS month, count(DISTINCT o.order_id), sum(i.amount)
FROM orders o JOIN order_items i ON i.order_id = o.order_id WHERE o.is_revenue GROUP BY month ORDER BY month;

-- a month by channel
SELECT o.channel, count(DISTINCT o.order_id), sum(i.amount) AS revenue
FROM orders o JOIN order_items i ON i.order_id = o.order_id
WHERE o.is_revenue AND o.ordered_at >= '2026-06-01' AND o.ordered_at < '2026-07-01' GROUP BY 1 ORDER BY revenue DESC;

-- all sales by category
SELECT p.category, sum(i.quantity), sum(i.amount) AS revenue
FROM order_items i JOIN orders o ON o.order_id = i.order_id JOIN products p ON p.product_id = i.product_id
WHERE o.is_revenue = 1 GROUP BY p.category ORDER BY revenue DESC;

-- orders by channel and status
SELECT channel, status, count(*), avg(shipping_fee) FROM orders GROUP BY channel, status ORDER BY 1, 2;

-- weekday and hour, a year
SELECT strftime('%w', ordered_at) AS weekday, strftime('%H', ordered_at) AS hour, count(*) AS orders FROM orders
WHERE ordered_at >= '2026-01-01' GROUP BY 1, 2 ORDER BY orders DESC, 1, 2 LIMIT 20;

-- best customers of a year
SELECT o.customer_id, c.prefecture, sum(i.amount) AS spent
FROM orders o JOIN order_items i USING (order_id) LEFT JOIN customers c ON c.customer_id = o.customer_id
WHERE o.is_revenue AND o.ordered_at >= '2025-01-01' AND o.ordered_at < '2026-01-01'
GROUP BY o.customer_id, c.prefecture ORDER BY spent DESC, 1 LIMIT 20;

-- products unsold in a week
SELECT count(*) FROM products WHERE product_id NOT IN (
  SELECT i.product_id FROM order_items i JOIN orders o USING (order_id)
  WHERE o.ordered_at >= '2026-12-01' AND o.ordered_at < '2026-12-08');

-- customers who never ordered
SELECT count(*) FROM customers c LEFT JOIN orders o ON o.customer_id = c.customer_id WHERE o.order_id IS NULL;

-- return rate by product
SELECT i.product_id, count(*) AS line_count, sum(CASE WHEN o.status = 'returned' THEN 1 ELSE 0 END) AS returned
FROM order_items i JOIN orders o ON o.order_id = i.order_id
GROUP BY i.product_id HAVING count(*) >= 500 ORDER BY returned DESC, 1 LIMIT 20;

-- daily moving average, a quarter
WITH days AS (
  SELECT date(o.ordered_at) AS day, sum(i.amount) AS revenue FROM orders o JOIN order_items i USING (order_id)
  WHERE o.is_revenue AND o.ordered_at >= '2026-10-01' GROUP BY 1)
SELECT day, avg(revenue) OVER (ORDER BY day ROWS 6 PRECEDING), revenue FROM days ORDER BY day;

-- latest orders of one customer
SELECT order_id, ordered_at, status FROM orders WHERE customer_id = 'C00042' ORDER BY ordered_at DESC LIMIT 10;

-- latest orders
SELECT order_id, ordered_at, channel FROM orders ORDER BY ordered_at DESC LIMIT 10;

-- order count
SELECT count(*) FROM orders;

-- new customers by month
SELECT substr(first_at, 1, 7) AS month, count(*)
FROM (SELECT customer_id, min(ordered_at) AS first_at FROM orders WHERE is_revenue GROUP BY customer_id)
GROUP BY 1 ORDER BY 1;

-- weekly orders, a year
SELECT date(ordered_at, 'weekday 0', '-6 days') AS week, count(*) FROM orders
WHERE is_revenue AND ordered_at >= '2026-01-01' GROUP BY 1 ORDER BY 1;
-- DuckDB:
SELECT date_trunc('week', ordered_at) AS week, count(*) FROM orders
WHERE is_revenue AND ordered_at >= '2026-01-01' GROUP BY 1 ORDER BY 1;

-- orders that hold a category
SELECT o.channel, count(*) FROM orders o WHERE o.ordered_at >= '2026-07-01' AND EXISTS (
  SELECT 1 FROM order_items i JOIN products p USING (product_id) WHERE i.order_id = o.order_id AND p.category = 'Toys')
GROUP BY 1 ORDER BY 1;
