//! Turns one export's buyers into customers. Identities that an order names together are one customer.
//!
//! Random access to an index that has outgrown the cache is slow. So identities are looked up together before the
//! orders and stored together after them, each time sorted.

use std::collections::hash_map::Entry;

use anyhow::Result;
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension};

use super::bulk::{convert_text, insert_rows};

use super::customer_journal::CustomerJournal;
use super::orders::Store;
use crate::import::parser::{BuyerMention, Buyers, IdentityKind};
use crate::types::dictionary::{NONE, StringArena};

const ROWS_PER_CHUNK: usize = 1024;

/// Gives the orders of one export their `customer_id`.
pub struct CustomerResolver<'a> {
    connection: &'a Connection,
    buyers: &'a Buyers,
    store: &'a Store,
    journal: CustomerJournal<'a>,
    /// The identity codes, sorted by their text.
    sorted_codes: Vec<u32>,
    /// By identity code.
    nodes: Vec<IdentityNode>,
    customer_ids: StringArena,
    last_serial: u32,
}

/// An identity in a union-find forest whose trees are customers.
#[derive(Clone, Copy, Default)]
struct IdentityNode {
    /// It is `NONE` for a root.
    parent: u32,
    /// The index in `customer_ids`, or `NONE` while the customer has no id. Only a root's is final.
    customer: u32,
    is_stored: bool,
    /// Whether an order of this customer is being stored. An order set aside leaves no personal data behind.
    is_used: bool,
}

impl<'a> CustomerResolver<'a> {
    /// Looks up every identity, and merges the stored customers that `buyers` shows to be one.
    pub fn new(connection: &'a Connection, buyers: &'a Buyers, store: &'a Store, import: i64) -> Result<Self> {
        let journal = CustomerJournal { connection, import };
        let mut sorted_codes = (1..buyers.count_codes()).collect_vec();
        sorted_codes.par_sort_unstable_by_key(|&code| buyers.get_sort_key(code));
        let mut customer_ids = StringArena::default();
        customer_ids.push(b"");
        let last_serial = connection.query_row("SELECT last_serial FROM import_counters", [], |row| row.get(0))?;
        let nodes = vec![IdentityNode::default(); buyers.count_codes() as usize];
        let mut resolver = Self { connection, buyers, store, journal, sorted_codes, nodes, customer_ids, last_serial };
        if connection.prepare("SELECT 1 FROM import_identities")?.exists([])? {
            resolver.look_up_identities()?;
        }
        let mut merge_count = 0;
        for &[member, email] in buyers.links.iter().filter(|link| !link.contains(&NONE)) {
            merge_count += resolver.unite_identities(member, email)?;
        }
        if merge_count > 0 {
            resolver.apply_merges()?;
        }
        Ok(resolver)
    }

    /// Returns the id of the customer of an order that is being stored.
    pub fn resolve_customer(&mut self, mention: BuyerMention) -> String {
        let root = self.find_root(self.buyers.get_code(mention));
        if self.nodes[root as usize].customer == NONE {
            // Serial numbers follow the orders' numbers, so they say nothing about the identities.
            let id = match self.buyers.get_identity(root) {
                (IdentityKind::Member, member) => format!("{}:{member}", self.store.channel),
                _ => {
                    self.last_serial += 1;
                    format!("C{:06}", self.last_serial)
                }
            };
            self.nodes[root as usize].customer = self.customer_ids.push(id.as_bytes());
        }
        self.nodes[root as usize].is_used = true;
        self.customer_ids.get_text(self.nodes[root as usize].customer).into_owned()
    }

    /// Stores the customers that were resolved. Their stored details are replaced only if the export `is_newest`.
    pub fn store_customers(mut self, is_newest: bool) -> Result<()> {
        let (mut new_identities, mut used_roots) = (Vec::new(), Vec::new());
        for code in std::mem::take(&mut self.sorted_codes) {
            let root = self.find_root(code);
            let IdentityNode { customer, is_used, .. } = self.nodes[root as usize];
            if is_used && !self.nodes[code as usize].is_stored {
                new_identities.push((code, customer));
                if self.nodes[root as usize].is_stored {
                    self.journal.record_new_identity(&format_identity(self.buyers, code, self.store.id))?;
                }
            }
            used_roots.extend((is_used && root == code).then_some((customer, code)));
        }
        for chunk in new_identities.chunks(ROWS_PER_CHUNK) {
            let identities =
                chunk.iter().map(|&(code, _)| format_identity(self.buyers, code, self.store.id)).collect_vec();
            let rows = identities.iter().zip(chunk).map(|(identity, &(_, customer))| {
                [identity.as_bytes(), self.customer_ids.get_bytes(customer)].map(ValueRef::Text)
            });
            insert_rows(self.connection, "INSERT OR IGNORE INTO import_identities VALUES {rows}", &rows.collect_vec())?;
        }
        used_roots.par_sort_unstable_by_key(|&(customer, _)| self.customer_ids.get_bytes(customer));
        let build_update = |name| {
            if is_newest {
                format!("{name} = coalesce(excluded.{name}, {name})")
            } else {
                format!("{name} = coalesce({name}, excluded.{name})")
            }
        };
        let updates = ["name", "email", "phone"].map(build_update).join(", ");
        let sql = format!(
            "INSERT OR FAIL INTO customers (customer_id, name, email, phone) VALUES {{rows}} ON CONFLICT DO UPDATE SET {updates}"
        );
        for chunk in used_roots.chunks(ROWS_PER_CHUNK) {
            let (details, mut rows) =
                (chunk.iter().map(|&(_, code)| self.buyers.get_details(code)).collect_vec(), Vec::new());
            for (&(customer, code), details) in chunk.iter().zip(&details) {
                if self.nodes[code as usize].is_stored {
                    self.journal.record_details(&self.customer_ids.get_text(customer), details)?;
                }
                let [name, email, phone] = details.each_ref().map(convert_text);
                rows.push([ValueRef::Text(self.customer_ids.get_bytes(customer)), name, email, phone]);
            }
            insert_rows(self.connection, &sql, &rows)?;
        }
        self.connection.execute("UPDATE import_counters SET last_serial = ?", [self.last_serial])?;
        Ok(())
    }

    fn look_up_identities(&mut self) -> Result<()> {
        let mut codes_by_customer = HashMap::default();
        for &code in &self.sorted_codes {
            let Some(id) = find_customer_id(self.connection, self.buyers, code, self.store.id)? else { continue };
            let node = &mut self.nodes[code as usize];
            node.is_stored = true;
            match codes_by_customer.entry(id) {
                Entry::Occupied(first) => node.parent = *first.get(),
                Entry::Vacant(entry) => {
                    node.customer = self.customer_ids.push(entry.key().as_bytes());
                    entry.insert(code);
                }
            }
        }
        Ok(())
    }

    /// Returns the number of stored customers that this merges into another.
    fn unite_identities(&mut self, member: u32, email: u32) -> Result<usize> {
        let mut roots = [member, email].map(|code| self.find_root(code));
        // A customer that has an id keeps it.
        roots.sort_by_key(|&root| self.nodes[root as usize].customer == NONE);
        let [kept, absorbed] = roots.map(|root| self.nodes[root as usize].customer);
        if roots[0] == roots[1] {
            return Ok(0);
        }
        self.nodes[roots[1] as usize].parent = roots[0];
        if absorbed == NONE {
            return Ok(0);
        }
        let ids = [absorbed, kept].map(|customer| self.customer_ids.get_text(customer));
        self.connection
            .prepare_cached("UPDATE merged_customers SET new_id = ?2 WHERE new_id = ?1")?
            .execute((&ids[0], &ids[1]))?;
        Ok(self.connection.prepare_cached("INSERT INTO merged_customers VALUES (?, ?)")?.execute(ids)?)
    }

    fn apply_merges(&self) -> Result<()> {
        self.journal.record_merges()?;
        for table in ["orders", "import_versions", "import_identities"] {
            self.connection.execute_batch(&format!(
                "UPDATE {table} SET customer_id = (SELECT new_id FROM merged_customers WHERE old_id = customer_id)
                 WHERE customer_id IN (SELECT old_id FROM merged_customers)"
            ))?;
        }
        Ok(self.connection.execute_batch("DELETE FROM customers WHERE customer_id IN (SELECT old_id FROM merged_customers); DELETE FROM merged_customers")?)
    }

    fn find_root(&mut self, code: u32) -> u32 {
        let root = std::iter::successors(Some(code), |&code| {
            Some(self.nodes[code as usize].parent).filter(|&parent| parent != NONE)
        })
        .last()
        .unwrap_or(code);
        if root != code {
            self.nodes[code as usize].parent = root;
        }
        root
    }
}

/// Returns the stored customer that has the identity `code` of `buyers`, in the store `store_id`.
pub fn find_customer_id(connection: &Connection, buyers: &Buyers, code: u32, store_id: i64) -> Result<Option<String>> {
    let mut select = connection.prepare_cached("SELECT customer_id FROM import_identities WHERE identity = ?")?;
    Ok(select.query_row([format_identity(buyers, code, store_id)], |row| row.get(0)).optional()?)
}

fn format_identity(buyers: &Buyers, code: u32, store_id: i64) -> String {
    match buyers.get_identity(code) {
        (IdentityKind::Email, email) => email.into_owned(),
        (_, member) => format!("{store_id}:{member}"),
    }
}
