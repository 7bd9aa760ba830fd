//! `generate_series` as the `sqlite3` shell has it. rusqlite's version follows older rules for a
//! negative step and takes only integers. This is in `ffi` because a virtual table is `unsafe`.

use std::borrow::Cow;
use std::ffi::{CStr, c_int};

use rusqlite::types::{RawValue, Type, ValueRef};
use rusqlite::vtab::{
    Context, Filters, IndexConstraintOp as Op, IndexFlags, IndexInfo, Module, VTab, VTabConfig,
    VTabConnection, VTabCursor,
};
use rusqlite::{Connection, Error, Result, ffi};

use super::value::integer;

pub fn register(connection: &Connection) -> Result<()> {
    const MODULE: Module<Series> = Module::eponymous_only_module();
    connection.create_module(c"generate_series", &MODULE, None)
}

// These bits show in query plans, so they must match the shell's.
const START: c_int = 0x1;
const STOP: c_int = 0x2;
const STEP: c_int = 0x4;
const DESCENDING: c_int = 0x8;
const ASCENDING: c_int = 0x10;
const LIMIT: c_int = 0x20;
const OFFSET: c_int = 0x40;
const EQUAL: c_int = 0x80;
const AT_LEAST: c_int = 0x100;
const ABOVE: c_int = 0x200;
const AT_MOST: c_int = 0x1000;
const BELOW: c_int = 0x2000;
const LOWER: c_int = EQUAL | AT_LEAST | ABOVE;
const UPPER: c_int = AT_MOST | BELOW;

/// `filter` gets its arguments in this order. Each takes one constraint.
const ARGUMENTS: [c_int; 5] = [START, STOP, STEP, LOWER, UPPER];

#[repr(C)]
struct Series {
    base: ffi::sqlite3_vtab,
}

// SAFETY: the only pointers are in `base`, which SQLite alone uses, under the connection's rules.
unsafe impl Send for Series {}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab`.
unsafe impl VTab for Series {
    type Aux = ();
    type Cursor<'a> = SeriesCursor;

    fn connect(
        connection: &mut VTabConnection,
        _: Option<&()>,
        _: &str,
        _: &str,
        _: &str,
        _: &[&str],
    ) -> Result<(Cow<'static, CStr>, Self)> {
        connection.config(VTabConfig::Innocuous)?;
        let schema = c"CREATE TABLE x(value, start HIDDEN, stop HIDDEN, step HIDDEN)";
        Ok((schema.into(), Self { base: ffi::sqlite3_vtab::default() }))
    }

    fn best_index(&self, info: &mut IndexInfo) -> Result<bool> {
        let (mut plan, mut unusable) = (0, 0);
        let mut chosen = [None; ARGUMENTS.len()];
        for (index, constraint) in info.constraints().enumerate() {
            let bit = match (constraint.operator(), constraint.column()) {
                (Op::SQLITE_INDEX_CONSTRAINT_LIMIT, _) => LIMIT,
                (Op::SQLITE_INDEX_CONSTRAINT_OFFSET, _) => OFFSET,
                (Op::SQLITE_INDEX_CONSTRAINT_EQ, column @ 1..) => START << (column - 1),
                (_, 1..) => continue,
                (Op::SQLITE_INDEX_CONSTRAINT_EQ | Op::SQLITE_INDEX_CONSTRAINT_IS, _) => EQUAL,
                (Op::SQLITE_INDEX_CONSTRAINT_GE, _) => AT_LEAST,
                (Op::SQLITE_INDEX_CONSTRAINT_GT, _) => ABOVE,
                (Op::SQLITE_INDEX_CONSTRAINT_LE, _) => AT_MOST,
                (Op::SQLITE_INDEX_CONSTRAINT_LT, _) => BELOW,
                _ => continue,
            };
            if !constraint.is_usable() {
                unusable |= bit & (START | STOP | STEP);
            } else if let Some(slot) = ARGUMENTS.iter().position(|group| group & bit != 0) {
                if plan & EQUAL == 0 || bit & LOWER == 0 {
                    plan = plan & !ARGUMENTS[slot] | bit;
                    chosen[slot] = Some(index);
                }
            } else {
                plan |= bit;
            }
        }
        // An equality sets both bounds, and leaves any other bound to SQLite.
        if plan & EQUAL != 0 {
            plan &= !UPPER;
            chosen[ARGUMENTS.len() - 1] = None;
        }
        if (plan | unusable) & (START | LOWER) == 0 {
            let message = "first argument to \"generate_series()\" missing or unusable";
            return Err(Error::ModuleError(message.into()));
        }
        if unusable & !plan != 0 {
            return Ok(false);
        }
        // A LIMIT only shows in the plan. SQLite still applies it.
        for (position, index) in (1..).zip(chosen.into_iter().flatten()) {
            let mut usage = info.constraint_usage(index);
            usage.set_argv_index(position);
            usage.set_omit(true);
        }
        if plan & (START | STOP) == START | STOP {
            info.set_estimated_cost(if plan & STEP == 0 { 2.0 } else { 1.0 });
            info.set_estimated_rows(1000);
            let first_order = info.order_bys().next().filter(|order| order.column() == 0);
            if let Some(descending) = first_order.map(|order| order.is_order_by_desc()) {
                plan |= if descending { DESCENDING } else { ASCENDING };
                info.set_order_by_consumed(true);
            }
        } else {
            let is_short = plan & (START | LIMIT) == START | LIMIT;
            info.set_estimated_rows(if is_short { 2500 } else { i32::MAX.into() });
        }
        info.set_idx_num(plan);
        info.set_idx_flags(IndexFlags::SQLITE_INDEX_SCAN_HEX);
        Ok(true)
    }

    fn open(&self) -> Result<SeriesCursor> {
        Ok(SeriesCursor::default())
    }
}

/// Counts in 128 bits, where no 64-bit series overflows.
#[derive(Default)]
#[repr(C)]
struct SeriesCursor {
    base: ffi::sqlite3_vtab_cursor,
    arguments: [i64; 3],
    value: i128,
    step: i128,
    remaining: i128,
}

fn neighbours(bound: &RawValue) -> (i128, i128) {
    const FAR: f64 = 1e20;
    match bound.get_raw() {
        ValueRef::Real(real) => {
            let real = real.clamp(-FAR, FAR);
            (real.floor() as i128, real.ceil() as i128)
        }
        _ => (integer(bound).into(), integer(bound).into()),
    }
}

// SAFETY: the struct is `repr(C)` and starts with `sqlite3_vtab_cursor`.
unsafe impl VTabCursor for SeriesCursor {
    fn filter(&mut self, plan: c_int, _: Option<&CStr>, values: &Filters<'_>) -> Result<()> {
        self.remaining = 0;
        if values.iter().any(|value| value.data_type() == Type::Null) {
            return Ok(());
        }
        let mut given = (0..values.len()).map(|index| &values[index]);
        let [start, stop, step, lower, upper] =
            ARGUMENTS.map(|bits| if plan & bits == 0 { None } else { given.next() });
        let upper = if plan & EQUAL == 0 { upper } else { lower };
        let open_start = if step.is_none() && lower.is_some() { i64::MIN } else { 0 };
        let open_stop = if step.is_none() && upper.is_some() { i64::MAX } else { u32::MAX.into() };
        self.arguments = [
            start.map_or(open_start, integer),
            stop.map_or(open_stop, integer),
            step.map(integer).filter(|step| *step != 0).unwrap_or(1),
        ];

        let [start, stop, step] = self.arguments.map(i128::from);
        let (low, high) = if step > 0 { (start, stop) } else { (stop, start) };
        let least = |(below, above)| if plan & ABOVE == 0 { above } else { below + 1 };
        let most = |(below, above): (i128, i128)| if plan & BELOW == 0 { below } else { above - 1 };
        let low = lower.map(neighbours).map_or(low, |bound| low.max(least(bound)));
        let high = upper.map(neighbours).map_or(high, |bound| high.min(most(bound)));
        let stride = step.abs();
        let low = low + (start - low).rem_euclid(stride);
        let high = high - (high - start).rem_euclid(stride);
        let descending = plan & DESCENDING != 0 || (step < 0 && plan & ASCENDING == 0);
        self.value = if descending { high } else { low };
        self.step = if descending { -stride } else { stride };
        self.remaining = (high - low) / stride + 1;
        Ok(())
    }

    fn next(&mut self) -> Result<()> {
        self.value += self.step;
        self.remaining -= 1;
        Ok(())
    }

    fn eof(&self) -> bool {
        self.remaining <= 0
    }

    fn column(&self, context: &mut Context, column: c_int) -> Result<()> {
        context.set_result(match column {
            1..=3 => self.arguments[column as usize - 1],
            _ => self.rowid()?,
        })
    }

    fn rowid(&self) -> Result<i64> {
        Ok(self.value as i64)
    }
}
