//! Reads definitions, and hands them to the broker as one change. Every error names its entry.

use std::collections::HashMap;

use leveret_broker::{Broker, Edit, Entry, Name, Rules, Tier};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::fields::wrap;
use crate::input::parse;
use crate::routes::bindings::BindingRecord;
use crate::routes::exchanges::ExchangeRecord;
use crate::routes::parameters::{GlobalParameter, Parameter};
use crate::routes::permissions::{Permission, TopicPermission};
use crate::routes::policies::PolicyBody;
use crate::routes::queues::QueueRecord;
use crate::routes::users::{UserBody, UserChange};
use crate::routes::vhosts::VhostMetadata;

/// Each needs only those before it. One vhost's definitions have those from `parameters` on.
const SECTIONS: [&str; 10] = [
    "users",
    "vhosts",
    "permissions",
    "topic_permissions",
    "global_parameters",
    "parameters",
    "policies",
    "queues",
    "exchanges",
    "bindings",
];
const FIRST_OF_A_VHOST: usize = 5;

/// Where an entry stands.
#[derive(Clone, Copy)]
struct Place<'a> {
    file: &'a str,
    section: &'static str,
    index: usize,
    text: &'a RawValue,
}

impl Place<'_> {
    fn blame(&self, problem: impl std::fmt::Display) -> String {
        let Self { file, section, index, text } = self;
        let entry: Value = serde_json::from_str(text.get()).unwrap_or_default();
        let keys = ["name", "user", "source", "destination", "vhost"];
        let names: Vec<_> =
            keys.iter().filter_map(|key| Some(format!("{key} {}", entry.get(key)?))).collect();
        format!("{file}{section}[{index}] ({}): {problem}", names.join(", "))
    }
}

/// Users and vhosts keep what an entry leaves out, so they become edits only when the rules are at hand.
enum Parsed {
    User(Name, UserChange),
    Vhost(Name, Box<[VhostMetadata; 2]>),
    Ready(Entry),
}

#[derive(Deserialize)]
struct Names {
    #[serde(default)]
    name: String,
    #[serde(default)]
    vhost: String,
    metadata: Option<VhostMetadata>,
}

async fn read_entry(broker: &Broker, place: Place<'_>, only: Option<&Name>) -> Result<Parsed, String> {
    let text = place.text.get().as_bytes();
    let vhost = |named: &str| match (only, named) {
        (Some(only), _) => Ok(only.clone()),
        (None, "") => Err("it names no vhost; import one vhost's definitions into that vhost".to_owned()),
        (None, named) => Ok(Name::from(named)),
    };
    Ok(Parsed::Ready(match place.section {
        "users" => {
            let user: UserBody = parse(text)?;
            return Ok(Parsed::User((*user.name).into(), user.hash(broker).await?));
        }
        "vhosts" => {
            let Names { name, metadata, .. } = parse(text)?;
            let versions = [metadata.unwrap_or_default(), parse(text)?];
            versions.iter().try_for_each(|metadata| metadata.clone().apply(Default::default()).map(drop))?;
            return Ok(Parsed::Vhost((*name).into(), Box::new(versions)));
        }
        "permissions" => Entry::Edit(parse::<Permission>(text)?.edit()),
        "topic_permissions" => Entry::Edit(parse::<TopicPermission>(text)?.edit()),
        "global_parameters" => Entry::Edit(parse::<GlobalParameter>(text)?.edit()?),
        "parameters" => {
            let parameter: Parameter = parse(text)?;
            let vhost = vhost(&parameter.vhost)?;
            Entry::Edit(parameter.edit(vhost)?)
        }
        "policies" => {
            let names: Names = parse(text)?;
            Entry::Edit(parse::<PolicyBody>(text)?.edit(vhost(&names.vhost)?, Tier::User, &names.name))
        }
        "queues" => {
            let queue: QueueRecord = parse(text)?;
            Entry::Queue(vhost(&queue.vhost)?, queue.definition(true))
        }
        "exchanges" => {
            let exchange: ExchangeRecord = parse(text)?;
            Entry::Exchange(vhost(&exchange.vhost)?, exchange.definition(true))
        }
        _ => {
            let binding: BindingRecord = parse(text)?;
            Entry::Binding(vhost(&binding.vhost)?, binding.definition())
        }
    }))
}

fn find_entries<'a>(
    files: &'a [(String, Vec<u8>)],
    sections: &[&'static str],
) -> Result<Vec<Place<'a>>, String> {
    let mut places = Vec::new();
    for (file, bytes) in files {
        let members: HashMap<String, &RawValue> = parse(bytes).map_err(|error| format!("{file}{error}"))?;
        if !members.keys().any(|key| SECTIONS.contains(&&**key) || key.ends_with("_version")) {
            return Err(format!(
                "{file}these are no definitions: there is no section such as \"queues\" or \"users\""
            ));
        }
        let has_entries = |list: &RawValue| {
            serde_json::from_str::<Vec<&RawValue>>(list.get()).is_ok_and(|all| !all.is_empty())
        };
        if let Some((name, _)) =
            members.iter().find(|(name, list)| !SECTIONS.contains(&&***name) && has_entries(list))
        {
            return Err(format!(
                "{file}there is no section {name:?}; the sections are {}",
                SECTIONS.join(", ")
            ));
        }
        for &section in sections {
            let list = members.get(section).map_or("null", |list| list.get());
            let list: Option<Vec<&RawValue>> =
                serde_json::from_str(list).map_err(|_| format!("{file}{section}: expected a list"))?;
            let entries = list.into_iter().flatten().enumerate();
            places.extend(entries.map(|(index, text)| Place { file, section, index, text }));
        }
    }
    places.sort_by_key(|place| sections.iter().position(|section| *section == place.section));
    Ok(places)
}

/// The whole broker's definitions must not be merged into one vhost.
fn check_one_vhost(places: &[Place<'_>]) -> Result<(), String> {
    let mut named = places.iter().filter_map(|place| {
        let Names { vhost, .. } = serde_json::from_str(place.text.get()).ok()?;
        (!vhost.is_empty()).then_some((place, vhost))
    });
    let Some((_, first)) = named.next() else { return Ok(()) };
    match named.find(|(_, vhost)| *vhost != first) {
        Some((place, _)) => {
            Err(place.blame(format_args!("others are of vhost '{first}', so they cannot go into one vhost")))
        }
        None => Ok(()),
    }
}

/// As in RabbitMQ, the `importer` may use the vhosts that are new, unless the definitions have that user too.
fn entries(parsed: Vec<Parsed>, rules: &Rules, importer: Option<&Name>) -> Vec<Entry> {
    let is_listed =
        |user: &Name| parsed.iter().any(|entry| matches!(entry, Parsed::User(name, _) if name == user));
    let importer = importer.filter(|user| rules.users.contains_key(*user) && !is_listed(user));
    let mut grants = Vec::new();
    let entry = |parsed| match parsed {
        Parsed::User(name, change) => Entry::Edit(change.edit(name, rules)),
        Parsed::Vhost(name, versions) => {
            let old = rules.vhosts.get(&name).map(|vhost| vhost.settings.clone());
            let newcomer = importer.filter(|_| old.is_none());
            grants.extend(newcomer.map(|user| (name.clone(), user.clone())));
            let settings = versions.into_iter().try_fold(old.unwrap_or_default(), |old, new| new.apply(old));
            Entry::Edit(Edit::Vhost { name, settings: Some(settings.expect("each was tried")) })
        }
        Parsed::Ready(entry) => {
            if let Entry::Edit(Edit::Permission { vhost, user, .. }) = &entry {
                grants.retain(|grant| (&grant.0, &grant.1) != (vhost, user));
            }
            entry
        }
    };
    let mut entries: Vec<_> = parsed.into_iter().map(entry).collect();
    entries.extend(grants.into_iter().map(|(vhost, user)| Entry::Edit(Edit::grant_everything(vhost, user))));
    entries
}

/// Each file comes with the words that start an error about it.
pub(super) async fn import(
    broker: &Broker,
    files: &[(String, Vec<u8>)],
    only: Option<Name>,
    importer: Option<&Name>,
) -> Result<(), String> {
    let places = find_entries(files, &SECTIONS[if only.is_some() { FIRST_OF_A_VHOST } else { 0 }..])?;
    if only.is_some() {
        check_one_vhost(&places)?;
    }
    let mut parsed = Vec::with_capacity(places.len());
    for &place in &places {
        parsed.push(read_entry(broker, place, only.as_ref()).await.map_err(|problem| place.blame(problem))?);
    }
    let imported = broker.import(|rules| entries(parsed, rules, importer)).await;
    imported
        .map_err(|(index, error)| places.get(index).map_or(error.to_string(), |place| place.blame(&error)))?;
    tracing::info!(entries = places.len(), "imported definitions");
    Ok(())
}

/// Imports files, given with their names, as one change. A global parameter remembers which were `skippable`.
pub async fn import_definitions(
    broker: &Broker,
    files: Vec<(String, Vec<u8>)>,
    skippable: bool,
) -> Result<(), String> {
    let name = Name::from(super::IMPORT_HASH);
    let hash = files.iter().fold(0, |hash, (_, bytes)| xxhash_rust::xxh3::xxh3_64_with_seed(bytes, hash));
    let value = wrap(format!("{hash:016x}").into())?;
    if skippable && broker.rules(|rules| rules.global_parameters.get(&name) == Some(&value)) {
        return Ok(());
    }
    let files: Vec<_> = files.into_iter().map(|(name, bytes)| (format!("{name}: "), bytes)).collect();
    import(broker, &files, None, None).await?;
    let edits = skippable.then_some(Edit::GlobalParameter { name, value: Some(value) });
    broker
        .edit(|_| Ok((Vec::from_iter(edits), ())))
        .await
        .map_err(|error: leveret_broker::Error| error.to_string())
}
