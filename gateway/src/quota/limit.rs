/// A quota as people type it: `5000`, `10GiB`, or `none` for no limit.
pub fn parse_limit(text: &str) -> Result<Option<u64>, String> {
    if matches!(text, "none" | "unlimited") {
        return Ok(None);
    }
    let units = [("KiB", 10), ("MiB", 20), ("GiB", 30), ("TiB", 40), ("", 0)];
    let (digits, shift) =
        units.iter().find_map(|(unit, shift)| Some((text.strip_suffix(unit)?, shift))).unwrap_or((text, &0));
    let limit = digits.trim_end().parse::<u64>().ok().and_then(|number| number.checked_mul(1 << shift));
    limit.map(Some).ok_or_else(|| format!("{text:?} is not a whole number, a size such as 10GiB, or none"))
}
