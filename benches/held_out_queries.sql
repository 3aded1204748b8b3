-- Revenue by prefecture and channel in one quarter
SELECT c.prefecture, o.channel, sum(i.amount) AS revenue FROM orders o JOIN order_items i ON i.order_id = o.order_id JOIN customers c ON c.customer_id = o.customer_id WHERE o.is_revenue AND o.ordered_at >= '2025-04-01' AND o.ordered_at < '2025-07-01' GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 15

-- Shipping fee distribution
SELECT shipping_fee, count(*) AS n FROM orders GROUP BY 1 ORDER BY 2 DESC LIMIT 10

-- Lines sold below list price by category
SELECT p.category, count(*) AS n FROM order_items i JOIN products p ON p.product_id = i.product_id WHERE i.unit_price < p.unit_price GROUP BY 1 ORDER BY 2 DESC

-- Customers with a cancellation and a return
SELECT count(*) AS n FROM (SELECT customer_id FROM orders WHERE status = 'cancelled' INTERSECT SELECT customer_id FROM orders WHERE status = 'returned') t

-- Largest quantities
SELECT i.order_id, i.product_id, i.quantity FROM order_items i ORDER BY i.quantity DESC, i.order_id, i.product_id LIMIT 20

-- Busiest ten days
SELECT substr(ordered_at, 1, 10) AS d, count(*) AS n FROM orders WHERE status <> 'cancelled' GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10

-- Buyers of each category in a year
SELECT p.category, count(DISTINCT o.customer_id) AS buyers FROM orders o JOIN order_items i ON i.order_id = o.order_id JOIN products p ON p.product_id = i.product_id WHERE o.ordered_at >= '2025-01-01' AND o.ordered_at < '2026-01-01' GROUP BY 1 ORDER BY 2 DESC

-- Customers who never ordered, by prefecture
SELECT c.prefecture, count(*) AS n FROM customers c WHERE c.customer_id NOT IN (SELECT customer_id FROM orders WHERE customer_id IS NOT NULL) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10

-- Lines per order
SELECT n, count(*) AS order_count FROM (SELECT order_id, count(*) AS n FROM order_items GROUP BY 1) t GROUP BY 1 ORDER BY 1

-- Rank of products in one month
SELECT product_id, rank() OVER (ORDER BY units DESC) AS r, units FROM (SELECT i.product_id, sum(i.quantity) AS units FROM orders o JOIN order_items i ON i.order_id = o.order_id WHERE o.ordered_at >= '2025-11-01' AND o.ordered_at < '2025-12-01' GROUP BY 1) t ORDER BY 2, 1 LIMIT 25

-- Guest share by channel
SELECT channel, sum(CASE WHEN customer_id IS NULL THEN 1 ELSE 0 END) AS guests, count(*) AS n FROM orders GROUP BY 1 ORDER BY 3 DESC

-- Returned value by product name
SELECT p.product_name, sum(i.amount) AS v FROM order_items i JOIN orders o ON o.order_id = i.order_id JOIN products p ON p.product_id = i.product_id WHERE o.status = 'returned' GROUP BY 1 ORDER BY 2 DESC LIMIT 10

-- Customers on several channels
SELECT k, count(*) AS n FROM (SELECT customer_id, count(DISTINCT channel) AS k FROM orders WHERE customer_id IS NOT NULL GROUP BY 1) t GROUP BY 1 ORDER BY 1

-- Price range of each product
SELECT product_id, min(unit_price) AS lo, max(unit_price) AS hi FROM order_items GROUP BY 1 ORDER BY hi - lo DESC, 1 LIMIT 10

-- Free-shipping orders above 20000 in a half year
SELECT count(*) AS n FROM (SELECT o.order_id FROM orders o JOIN order_items i ON i.order_id = o.order_id WHERE o.shipping_fee = 0 AND o.ordered_at >= '2024-07-01' AND o.ordered_at < '2025-01-01' GROUP BY 1 HAVING sum(i.amount) > 20000) t

-- Orders in the month of sign-up
SELECT count(*) AS n FROM orders o JOIN customers c ON c.customer_id = o.customer_id WHERE substr(o.ordered_at, 1, 7) = substr(c.signed_up_on, 1, 7)

-- Latest orders of one prefecture
SELECT o.order_id, o.ordered_at, o.shipping_fee FROM orders o JOIN customers c ON c.customer_id = o.customer_id WHERE c.prefecture = '北海道' ORDER BY o.ordered_at DESC, o.order_id LIMIT 30

-- Running monthly order count
SELECT m, sum(n) OVER (ORDER BY m) AS running FROM (SELECT substr(ordered_at, 1, 7) AS m, count(*) AS n FROM orders GROUP BY 1) t ORDER BY 1

-- Units by channel and category
SELECT o.channel, p.category, sum(i.quantity) AS units FROM order_items i JOIN orders o ON o.order_id = i.order_id JOIN products p ON p.product_id = i.product_id GROUP BY 1, 2 ORDER BY 3 DESC LIMIT 20

-- Pending orders of one week with their value
SELECT o.order_id, (SELECT sum(i.amount) FROM order_items i WHERE i.order_id = o.order_id) AS v FROM orders o WHERE o.status <> 'completed' AND o.ordered_at >= '2025-09-01' AND o.ordered_at < '2025-09-08' ORDER BY 2 DESC, 1 LIMIT 50
