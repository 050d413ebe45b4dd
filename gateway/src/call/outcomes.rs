//! Batches, whose entries succeed or fail one by one.

/// Takes a batch's valid entries out, for the engine. What is left goes to [`merge_outcomes`].
pub fn split_outcomes<T, E>(checked: impl Iterator<Item = Result<T, E>>) -> (Vec<T>, Vec<Result<(), E>>) {
    let mut valid = Vec::new();
    let outcomes = checked.map(|entry| entry.map(|entry| valid.push(entry))).collect();
    (valid, outcomes)
}

/// Puts the engine's results in the places of the valid entries.
pub fn merge_outcomes<T, E>(
    checked: Vec<Result<(), E>>,
    mut results: impl Iterator<Item = Result<T, E>>,
) -> Vec<Result<T, E>> {
    checked
        .into_iter()
        .filter_map(|entry| entry.map_or_else(|error| Some(Err(error)), |()| results.next()))
        .collect()
}
