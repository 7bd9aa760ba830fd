//! Reads the recordings of format 2, which stored tuples, and each variant as its place in a list.

use num_bigint::BigUint;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::recording::Recording;

/// Returns the recordings of each entry of a file, leaving out any that is not even JSON.
pub fn recordings(text: &str) -> Result<Vec<Vec<Recording>>, toml::de::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Table {
        entry: Vec<Self>,
        query: Option<String>,
        recordings: Vec<String>,
    }
    let of_entry = |entry: Table| {
        let recording = |(variant, json): (usize, &String)| {
            let old = serde_json::from_str(json).ok()?;
            let json = if entry.query.is_some() { old } else { run(&old) };
            Some(Recording { variant, json: json.to_string() })
        };
        entry.recordings.iter().enumerate().filter_map(recording).collect()
    };
    Ok(toml::from_str::<Table>(text)?.entry.into_iter().map(of_entry).collect())
}

/// Format 2 left out a zero, so a missing index means the first name.
fn name(names: &str, index: &Json) -> Json {
    names.split(' ').nth(index.as_u64().unwrap_or(0) as usize).unwrap_or("?").into()
}

fn each(items: &Json, convert: impl Fn(&Json) -> Json) -> Json {
    items.as_array().into_iter().flatten().map(convert).collect()
}

fn any(item: &Json, convert: impl Fn(&Json) -> Json) -> Json {
    if item.is_null() { Json::Null } else { convert(item) }
}

/// Format 3 takes a missing member for its default, and would refuse a null.
fn sparse(mut object: Json) -> Json {
    object
        .as_object_mut()
        .into_iter()
        .for_each(|members| members.retain(|_, value| !value.is_null()));
    object
}

fn run(old: &Json) -> Json {
    let dialect = name("Sqlite Postgres Mysql", &old["engine"]);
    let trace = |old: &Json| trace(old, &dialect);
    let outcome = |old: &Json| {
        let orders = old[0].as_str().and_then(|orders| orders.parse::<BigUint>().ok());
        json!({ "orders": orders, "trace": trace(&old[1]) })
    };
    let content = match (old.get("script"), old.get("race"), old.get("python")) {
        (Some(script), ..) => json!({ "Script": trace(script) }),
        (_, Some(race), _) => json!({ "Race": trace(race) }),
        (.., Some(version)) => json!({ "Program": sparse(json!({
            "product": "Python", "version": version, "printed": old["printed"], "error": any(&old["error"], error),
        })) }),
        _ => json!({ "Explore": {
            "outcomes": each(&old["outcomes"], outcome), "digest": old["digest"], "states": old["states"],
            "waited": old["waited"] == true, "timing": name("Instant AnyTimeout", &old["timing"]),
        } }),
    };
    json!({ "engine": { "dialect": dialect, "number": old["version"].as_str().unwrap_or("") }, "content": content })
}

fn trace(old: &Json, dialect: &Json) -> Json {
    let lane = |old: &Json| json!({ "held": held(&old[0]), "waits_for": old[1] });
    let moment = |old: &Json| {
        json!({
            "client": old[0], "step": old[1], "phase": name("Ran Blocked Advanced Resumed", &old[2]),
            "at_ms": old[3], "lanes": each(&old[4], lane),
        })
    };
    let skipped = |old: &Json| json!({ "actor": actor(&old[0]), "source": { "step": old[1] } });
    sparse(json!({
        "dialect": dialect, "reports_locks": dialect == "Sqlite", "clients": old["clients"],
        "steps": each(&old["steps"], step), "moments": each(&old["moments"], moment),
        "not_run": each(&old["not_run"], skipped), "contested": dialect == "Sqlite" && old["contested"] == true,
    }))
}

fn step(old: &Json) -> Json {
    let cost = |old: &Json| json!({ "waited_ms": old[0], "vm_steps": old[1], "syncs": old[2] });
    let ending = |old: &Json| json!({ "how": name("Killed Quit Bailed Lost", &old[0]), "in_transaction": old[1] });
    let output = json!({
        "table": any(&old["table"], table), "plan": plan(&old["plan"]), "text": old["text"],
        "parameter": old["parameter"], "error": any(&old["error"], error), "cost": any(&old["cost"], cost),
    });
    sparse(json!({
        "actor": actor(&old["actor"]), "output": sparse(output), "held": held(&old["held"]),
        "source": { "step": old["source"].as_u64().unwrap_or(0), "part": old["part"] },
        "wait": any(&old["wait"], |old| json!({ "ms": old[0], "finished_after": old[1] })),
        "contention": name("Unhindered RefusedAtOnce WentOn TimedOut KilledWaiting", &old["contention"]),
        "blocked_by": old["blocked_by"], "ending": any(&old["ending"], ending),
    }))
}

fn table(old: &Json) -> Json {
    let mut table = old.as_object().cloned().unwrap_or_default();
    table.entry("more_text_digest").or_insert(old["more_digest"].clone());
    table.into()
}

fn plan(old: &Json) -> Json {
    each(old, |node| json!({ "detail": node[0], "children": plan(&node[1]) }))
}

fn actor(old: &Json) -> Json {
    match old.as_u64() {
        Some(number @ 3..) => json!({ "Client": number - 3 }),
        _ => name("Main Setup Finally", old),
    }
}

fn held(old: &Json) -> Json {
    let lock = |old: &Json| name("None Shared WalRead Reserved WalWrite Pending Exclusive", old);
    sparse(json!({
        "main": lock(&old["main"]), "attached": each(&old["attached"], |old| json!([old[0], lock(&old[1])])),
        "in_transaction": old["transaction"], "has_open_query": old["query"],
    }))
}

fn error(old: &Json) -> Json {
    let own = crate::transcript::Code::OWN.into_iter().find(|code| old[0] == code.name());
    let code = match &old[1] {
        Json::Null => own.map_or_else(|| json!({ "Exception": old[0] }), |code| json!(code)),
        engine => {
            let class = name("Other Lock StaleSnapshot Conflict Corruption", &engine[1]);
            json!({ "Engine": { "name": old[0], "alias": engine[0], "class": class } })
        }
    };
    json!({ "code": code, "message": old[2] })
}
