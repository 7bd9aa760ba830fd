//! Runs the statements that take a superuser, a role or a locale of their own machine for granted.

use std::borrow::Cow;

use regex::regex;

use super::AUTHOR;
use super::link::PostgresLink;
use crate::engine::server::Link;
use crate::engine::server::results::Results;
use crate::script::lex;
use crate::transcript::{Error, Value};

pub fn run(
    link: &mut PostgresLink,
    sql: &str,
    is_from_file: bool,
    results: &mut Results,
) -> Result<(), Error> {
    if !lex::is_in(sql.split_whitespace().next().unwrap_or_default(), "alter create") {
        return link.execute(sql, None, results);
    }
    // Before version 9, a database had no `plpgsql` until it was asked for.
    if is_from_file
        && regex!(r"(?i)^CREATE\s+(PROCEDURAL\s+)?LANGUAGE\s+plpgsql\s*;?$").is_match(sql)
    {
        return Ok(());
    }
    let is_superuser = link.server.setup.rules.is_superuser;
    let switch = regex!(
        r#"(?i)^ALTER\s+TABLE\s+(ONLY\s+|)((?:"[^"]*"|[\w.])+)\s+(DISABLE|ENABLE)\s+TRIGGER\s+ALL\s*;?$"#
    );
    if let Some(found) = switch.captures(sql).filter(|_| is_from_file && !is_superuser) {
        let (_, [only, table, verb]) = found.extract();
        let (table, is_only, is_on) =
            (link.quote(table), !only.is_empty(), lex::is_in(verb, "enable"));
        return link
            .cell(&format!(
                "SELECT pg_catalog.mdbook_sqlite_switch_triggers({table}, {is_only}, {is_on})"
            ))
            .map(drop);
    }
    let owner = regex!(
        r#"(?isx) ^(?: ALTER\s.*\sOWNER\s+TO\s+ | CREATE\s+DATABASE\s.*\sOWNER[\s=]+ | CREATE\s+SCHEMA\s[^(]*?\bAUTHORIZATION\s+ )
           ((?:"[^"]*")+|\w+)"#
    );
    let owner = owner
        .captures(sql)
        .filter(|_| !lex::has_word(sql, "rename"))
        .map(|found| found[1].to_owned());
    let owner = owner.filter(|owner| {
        !lex::is_in(owner, "postgres current_user current_role session_user default")
    });
    owner.iter().filter(|_| is_from_file).try_for_each(|owner| make_role(link, owner))?;
    // In a race, other clients could notice the right that is lent.
    let may_lend = !is_superuser && link.login.is_alone;
    match owner.filter(|_| may_lend && !regex!(r"(?i)^\w+\s+(SCHEMA|DATABASE)\s").is_match(sql)) {
        Some(owner) => with_right_to_create(link, &owner, sql, results),
        None => link.execute(&with_our_locales(sql), None, results),
    }
}

/// Makes the locales of a CREATE DATABASE mean what they do on a server that does not use ICU.
fn with_our_locales(sql: &str) -> Cow<'_, str> {
    if !regex!(r"(?i)^CREATE\s+DATABASE\s").is_match(sql) {
        return sql.into();
    }
    // Each system has its own name for the locale that every database here has anyway.
    let usual = regex!(
        r"(?i)\s(LOCALE_PROVIDER[\s=]+'?libc'?|(LOCALE|LC_COLLATE|LC_CTYPE)[\s=]+'(en[_-]US|English_United States)[^']*')"
    );
    let bare = usual.replace_all(sql, "");
    match (
        lex::has_word(&bare, "locale_provider"),
        regex!(r"(?i)\s(LOCALE|LC_COLLATE)[\s=]").find(&bare),
    ) {
        (true, _) => sql.into(),
        (false, Some(other)) => {
            format!("{} LOCALE_PROVIDER libc{}", &bare[..other.start()], &bare[other.start()..])
                .into()
        }
        (false, None) => bare,
    }
}

/// Makes a role that is missing. The author gets the rights of no role but a new one.
fn make_role(link: &mut PostgresLink, role: &str) -> Result<(), Error> {
    if link.cell(&format!("SELECT pg_catalog.to_regrole({})", link.quote(role)))? == Value::Null {
        // If the name cannot be a role's, the dump's own statement says so.
        let mut admin =
            link.server.admin("postgres").map_err(|error| link.server.process.lost(error))?;
        _ = admin.texts(&format!("CREATE ROLE {role}; GRANT {role} TO {AUTHOR} WITH ADMIN OPTION"));
    }
    Ok(())
}

/// Unless a superuser gives an object away, its new owner needs the right to create it.
fn with_right_to_create(
    link: &mut PostgresLink,
    owner: &str,
    sql: &str,
    results: &mut Results,
) -> Result<(), Error> {
    let schema = regex!(r#"^[^("]*?((?:"[^"]*")+|\w+)\."#).captures(sql);
    let schema =
        schema.map_or("quote_ident(current_schema())".into(), |found| link.quote(&found[1]));
    let lacking = link.cell(&format!(
        "SELECT schema FROM to_regnamespace({schema}) AS schema WHERE NOT has_schema_privilege(to_regrole({}), schema, 'CREATE')",
        link.quote(owner)
    ))?;
    let Some(schema) = lacking.to_text() else { return link.execute(sql, None, results) };
    link.cell(&format!("GRANT CREATE ON SCHEMA {schema} TO {owner}"))?;
    let result = link.execute(sql, None, results);
    let revoked = link.cell(&format!("REVOKE CREATE ON SCHEMA {schema} FROM {owner}"));
    result.and(revoked.map(drop))
}
