# shellcheck shell=bash
# Shared by the package build and the board tests. The caller sets `root` to the checkout.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/speakerd
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

need() {
    "${root:?}/scripts/need" "$@"
}

# Sets the Rust target, the GNU triplet and the emulator for a Debian architecture.
# shellcheck disable=SC2034 # the callers read them
select_architecture() {
    case $1 in
    arm64) target=aarch64-unknown-linux-gnu triplet=aarch64-linux-gnu qemu=qemu-aarch64-static ;;
    armhf)
        # The plain ARMv7 target would leave NEON unused in all of the Rust code.
        target=thumbv7neon-unknown-linux-gnueabihf triplet=arm-linux-gnueabihf qemu=qemu-arm-static
        # The bundled libopus does not compile for ARMv7 without NEON.
        export CFLAGS_thumbv7neon_unknown_linux_gnueabihf=-mfpu=neon
        ;;
    amd64) target=x86_64-unknown-linux-gnu triplet=x86_64-linux-gnu qemu=qemu-x86_64-static ;;
    *) die "unknown architecture '$1': use arm64, armhf or amd64" ;;
    esac
}

is_native() {
    [ "$1" = "$(dpkg --print-architecture)" ]
}

# Usage: mirror LABEL VARIABLE. The variable's value, or else where this machine's apt
# gets that archive.
mirror() {
    local address=${!2:-}
    if [ -z "$address" ]; then
        # shellcheck disable=SC2016 # apt expands it
        address=$(apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p)
    fi
    [ -n "$address" ] ||
        die "apt knows no $1 archive here: run apt-get update, or set $2 to a mirror's address"
    echo "$address"
}

# Usage: bookworm ARCHITECTURE apt-get|apt-cache ARGUMENT...
# Runs apt on Debian 12's archive with lists of its own, so the machine's packages are left alone.
bookworm() {
    local state=$cache/apt/$1 main security
    local options=(
        -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "APT::Sandbox::User=$(id -un)"
        -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "Dir::State::Lists=$state/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$state"
    )
    # The security archive drops old versions, so yesterday's lists may name files that are gone.
    if [ -z "$(find "$state/updated" -mmin -720 2>/dev/null)" ]; then
        need debian-archive-keyring
        main=$(mirror Debian DEBIAN_MIRROR) || exit
        security=$(mirror Debian-Security DEBIAN_SECURITY_MIRROR) || exit
        mkdir -p "$state/lists/partial"
        printf "deb [signed-by=$keyring] %s %s main\n" \
            "$main" bookworm "$security" bookworm-security >"$state/sources.list"
        apt-get -qq --error-on=any "${options[@]}" update >&2 || exit
        touch "$state/updated"
    fi
    "$2" "${options[@]}" "${@:3}"
}

# Usage: unpack ARCHITECTURE FOLDER PACKAGE... Unpacks Debian 12 packages without installing them.
unpack() {
    local downloads package
    downloads=$(mktemp -d)
    (cd "$downloads" && bookworm "$1" apt-get -qq download "${@:3}")
    mkdir -p "$2"
    for package in "$downloads"/*.deb; do
        dpkg-deb -x "$package" "$2"
    done
    rm -r "$downloads"
}

# Sets `sysroot` to a folder that holds an architecture's libasound and the libraries that
# it runs on.
prepare_sysroot() {
    sysroot=$cache/sysroot-$1
    [ ! -d "$sysroot" ] || return 0
    rm -rf "$sysroot.new"
    unpack "$1" "$sysroot.new" libasound2 libasound2-dev libasound2-data libc6 libgcc-s1
    mv "$sysroot.new" "$sysroot"
}

# Usage: prepare_cross_check ARCHITECTURE. Sets up `cargo check --target "$target"`.
prepare_cross_check() {
    select_architecture "$1"
    local suffix=${target//-/_}
    need build-essential cmake pkg-config "crossbuild-essential-$1"
    [ -d "$(rustc --print target-libdir --target "$target")" ] || rustup target add "$target" >&2 ||
        die "Rust has no standard library for $target here, and rustup cannot add it"
    export "CC_$suffix=$triplet-gcc"
}

# Usage: use_cross_compiler ARCHITECTURE. Sets up `cargo build --target "$target"`.
use_cross_compiler() {
    prepare_cross_check "$1"
    prepare_sysroot "$1"
    local suffix=${target//-/_}
    export "CARGO_TARGET_${suffix^^}_LINKER=$triplet-gcc" \
        "PKG_CONFIG_SYSROOT_DIR_$suffix=$sysroot" \
        "PKG_CONFIG_LIBDIR_$suffix=$sysroot/usr/lib/$triplet/pkgconfig"
}

# Sets `emulator` to the words that go before a program of that architecture.
select_emulator() {
    emulator=()
    if ! is_native "$1"; then
        need qemu-user-static
        select_architecture "$1"
        prepare_sysroot "$1"
        emulator=("$qemu" -L "$sysroot" -E "ALSA_CONFIG_PATH=$sysroot/usr/share/alsa/alsa.conf")
    fi
}

# Usage: run_on ARCHITECTURE PROGRAM ARGUMENT... Runs a program, under qemu-user if it is foreign.
run_on() {
    select_emulator "$1"
    "${emulator[@]}" "${@:2}"
}
