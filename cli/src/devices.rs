//! `falx devices`.

use std::io::{self, Write};

use falx::{Backend, Device, DeviceInfo};
use indicatif::HumanBytes;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let (backends, best) = (Backend::all(), Device::all());
    let mut devices: Vec<(String, Device)> = Vec::new();
    for backend in &backends {
        devices.extend((0..).zip(backend.devices()).map(|(k, it)| (format!("{}:{k}", backend.name()), it.clone())));
    }
    devices.sort_by_key(|(_, device)| best.iter().position(|other| other == device));
    devices.push(("reference".into(), Device::reference()));
    let failed = backends.iter().filter_map(|backend| Some((backend.name(), backend.failure()?, backend.remedy())));

    let out = &mut io::stdout().lock();
    if options.json {
        let devices: Vec<Value> = devices.iter().map(|(selector, device)| as_json(selector, device.info())).collect();
        let failed = failed.map(|(name, reason, remedy)| json!({ "name": name, "reason": reason, "remedy": remedy }));
        writeln!(out, "{:#}", json!({ "devices": devices, "failed_backends": failed.collect::<Vec<_>>() }))?;
        return Ok(());
    }
    for (selector, device) in &devices {
        section(out, &format!("{selector}  {}", device.info().name), &rows(device.info()))?;
    }
    for (name, reason, remedy) in failed {
        let rows = [("reason", reason.into()), ("remedy", remedy.unwrap_or("none is known").into())];
        section(out, &format!("{name}  failed to load"), &rows)?;
    }
    Ok(writeln!(out, "Set FALX_DEVICE to a device's first word to choose it. The default is {}.", devices[0].0)?)
}

fn section(out: &mut impl Write, title: &str, rows: &[(&str, String)]) -> io::Result<()> {
    writeln!(out, "{title}")?;
    rows.iter().try_for_each(|(name, value)| writeln!(out, "  {name:<17}{value}"))?;
    writeln!(out)
}

fn capabilities(info: &DeviceInfo) -> Vec<&'static str> {
    info.capabilities.iter_names().map(|(name, _)| name).collect()
}

fn kind(info: &DeviceInfo) -> String {
    format!("{:?}", info.kind).to_lowercase()
}

fn spirv_version(info: &DeviceInfo) -> String {
    format!("{}.{}", info.spirv_version.major, info.spirv_version.minor)
}

/// Reorders the HAL's `[x, y, z]` into the order in which Falx's ranges are written.
fn slowest_first([x, y, z]: [usize; 3]) -> [usize; 3] {
    [z, y, x]
}

fn rows(info: &DeviceInfo) -> Vec<(&'static str, String)> {
    let (limits, bytes) = (&info.limits, |bytes: usize| HumanBytes(bytes as u64).to_string());
    let (memory, buffer) = (HumanBytes(limits.memory_bytes), HumanBytes(limits.max_allocation_bytes));
    let (extent, count) = (slowest_first(limits.max_group_extent), slowest_first(limits.max_group_count));
    let remark = match info {
        DeviceInfo { is_emulated: true, .. } => ", emulated",
        DeviceInfo { is_integrated: true, .. } => ", integrated",
        _ => "",
    };
    vec![
        ("kind", format!("{}{remark}", kind(info))),
        ("driver", format!("{}, {}", info.platform, info.driver_version)),
        ("compute units", info.compute_units.to_string()),
        ("SPIR-V", spirv_version(info)),
        ("capabilities", capabilities(info).join(" ")),
        ("memory", format!("{memory}, and {buffer} in one buffer")),
        ("local memory", bytes(limits.local_memory_bytes)),
        ("constant memory", bytes(limits.constant_memory_bytes)),
        ("arguments", bytes(limits.max_argument_bytes)),
        ("work-group", format!("{} work-items, within {extent:?}", limits.max_group_size)),
        ("launch", format!("{} work-items, in up to {count:?} groups", limits.max_launch_size)),
    ]
}

fn as_json(selector: &str, info: &DeviceInfo) -> Value {
    let limits = &info.limits;
    json!({
        "selector": selector,
        "backend": info.backend,
        "name": info.name,
        "platform": info.platform,
        "driver_version": info.driver_version,
        "vendor": info.vendor,
        "uuid": info.uuid.map(|bytes| format!("{:032x}", u128::from_be_bytes(bytes))),
        "kind": kind(info),
        "is_integrated": info.is_integrated,
        "is_emulated": info.is_emulated,
        "compute_units": info.compute_units,
        "spirv_version": spirv_version(info),
        "capabilities": capabilities(info),
        "limits": {
            "memory_bytes": limits.memory_bytes,
            "max_allocation_bytes": limits.max_allocation_bytes,
            "local_memory_bytes": limits.local_memory_bytes,
            "constant_memory_bytes": limits.constant_memory_bytes,
            "max_argument_bytes": limits.max_argument_bytes,
            "max_group_size": limits.max_group_size,
            "max_group_extent": limits.max_group_extent,
            "max_group_count": limits.max_group_count,
            "max_launch_size": limits.max_launch_size,
            "import_alignment": limits.import_alignment,
        },
    })
}
