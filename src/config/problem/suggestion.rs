//! Finds the name that a misspelt one was meant to be.

/// The known name that `name` is a slip for, or a shorter or longer form of.
///
/// For example, `min` suggests `minimum`.
pub fn suggest<'a>(
    name: &str,
    mut known: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    let holds = |long: &str, short: &str| {
        short.len() >= 3 && long.to_lowercase().contains(&short.to_lowercase())
    };
    closest(name, known.clone())
        .or_else(|| known.find(|known| holds(known, name) || holds(name, known)))
}

/// The known name that `name` is most likely a slip for.
pub fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.trim().to_lowercase();
    let tolerance = (name.chars().count() / 3).clamp(1, 4);

    let mut best = None;
    for candidate in known {
        if candidate.len().abs_diff(name.len()) > tolerance {
            continue;
        }
        let distance = strsim::osa_distance(&name, &candidate.to_lowercase());
        if distance <= tolerance && best.is_none_or(|(least, _)| distance < least) {
            best = Some((distance, candidate));
        }
    }
    best.map(|(_, candidate)| candidate)
}
