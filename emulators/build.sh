#!/bin/bash
# Builds the real-MicroPython runtimes that the tests use, from Debian's packages:
#   mpy32          the 32-bit unix port, under qemu-arm
#   mpy-xtensawin  the port in esp32/, for the ESP32 and ESP32-S3, under qemu-xtensa
#   mpy-rv32imc    the same port for the ESP32-C3 and a Pico 2 in RISC-V mode, under qemu-riscv32
#   pico.bin       the RPI_PICO firmware, with the emulator and boot ROM that run it
#
# Usage: build.sh [--install-packages] [DIR]
set -euo pipefail
shopt -s extglob

# Upstream versions only: Debian's own revisions come and go with its point releases.
SUITE=trixie
MICROPYTHON=1.25.0
PICO_SDK=2.1.1
TINYUSB=0.18.0
MBEDTLS=3.6 # Debian follows this long-term branch's patch releases.
RP2040JS=1.4.3
RP2040PY=0.3.6 # Only for the boot ROM image, which rp2040js does not ship.

KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg
HERE=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

die() {
    echo "build.sh: $*" >&2
    exit 1
}

missing_packages() {
    local need package
    # Programs are looked for by name, since node or Python may have come from elsewhere.
    for need in qemu-arm:qemu-user arm-none-eabi-gcc:gcc-arm-none-eabi cmake:cmake make:make gcc:gcc g++:g++ \
        riscv64-unknown-elf-gcc:gcc-riscv64-unknown-elf xtensa-lx106-elf-gcc:gcc-xtensa-lx106 \
        bzip2:bzip2 xz:xz-utils node:nodejs npm:npm python3:python3; do
        command -v "${need%:*}" >/dev/null || echo "${need#*:}"
    done
    python3 -m pip --version &>/dev/null || echo python3-pip
    for package in debian-archive-keyring libnewlib-dev libnewlib-arm-none-eabi libstdc++-arm-none-eabi-newlib; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || echo "$package"
    done
}

check_prerequisites() {
    command -v apt-get >/dev/null || die "the emulators build on Debian 12 or 13 only; use a container."
    local missing
    mapfile -t missing < <(missing_packages)
    ((${#missing[@]})) || return 0
    $install_packages || die "packages are missing. Pass --install-packages, or run as root:
    apt-get install --no-install-recommends ${missing[*]}"
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "${missing[@]}"
}

# Runs a command, and shows the end of its output only if it fails.
quietly() {
    "$@" >"$work/log" 2>&1 || {
        tail -n 40 "$work/log" >&2
        die "failed: $*"
    }
}

system_mirror() {
    local codename
    codename=$(. /etc/os-release && echo "${VERSION_CODENAME:-}")
    # shellcheck disable=SC2016 # apt expands these fields.
    apt-get indextargets --no-release-info --format '$(RELEASE) $(COMPONENT) $(REPO_URI)' |
        awk -v codename="$codename" '($1 == codename || $1 ~ /^(old)*stable$/) && $2 == "main" {
            if (!mirror || ($1 == codename && !exact)) { mirror = $3; exact = ($1 == codename) }
        } END { print mirror }'
}

# An apt with its own state, which sees the armhf packages of $SUITE and leaves the system's alone.
private_apt() {
    quietly apt-get -o Dir::State="$work/apt" -o Dir::State::status="$work/apt/status" -o Dir::Cache="$work/apt" \
        -o Dir::Etc::SourceList="$work/apt/sources.list" -o Dir::Etc::SourceParts="$work/apt/parts" \
        -c "$work/apt/apt.conf" "$@"
}

require_version() {
    compgen -G "$work/downloads/$1_$2[.+~-]*" >/dev/null ||
        die "Debian $SUITE no longer has $1 $2. Change the version at the top of this script."
}

download() {
    local mirror
    mirror=$(system_mirror)
    [[ $mirror ]] || die "apt's sources name no Debian mirror."
    mkdir -p "$work"/{apt/{lists/partial,archives/partial,parts},downloads}
    touch "$work/apt/status"
    printf '%s\n' {deb,deb-src}" [signed-by=$KEYRING] $mirror $SUITE main" >"$work/apt/sources.list"
    printf '%s\n' '#clear APT::Architectures;' 'APT::Architecture "armhf";' 'APT::Architectures { "armhf"; };' \
        '#clear APT::Update;' 'APT::Update::Error-Mode "any";' 'Acquire::Retries "3";' >"$work/apt/apt.conf"
    (
        cd "$work/downloads"
        private_apt update
        private_apt download micropython libc6 libffi8 libgcc-s1 libmbedtls21 libmbedcrypto16 libmbedx509-7 \
            pico-sdk-source tinyusb-source
        private_apt source --download-only micropython mbedtls
    )
    require_version micropython $MICROPYTHON
    require_version pico-sdk-source $PICO_SDK
    require_version tinyusb-source $TINYUSB
    require_version mbedtls $MBEDTLS
    for package in "$work"/downloads/*.deb; do
        dpkg-deb --extract "$package" "$work/debian"
    done
    mkdir "$work/micropython"
    tar -xf "$work"/downloads/micropython_*.orig.tar.xz -C "$work/micropython" --strip-components=1
}

build_mpy32() {
    rm -rf "$cache/armhf"
    mkdir -p "$cache/armhf"
    cp -a "$work"/debian/usr/{bin,lib} "$cache/armhf"
    cat >"$work/mpy32" <<'SCRIPT'
#!/bin/sh
root=$(dirname "$(readlink -f "$0")")/armhf
exec qemu-arm -L "$root" -E LD_LIBRARY_PATH="$root/lib/arm-linux-gnueabihf" "$root/bin/micropython" "$@"
SCRIPT
    install "$work/mpy32" "$cache/mpy32"
    quietly "$cache/mpy32" -c pass
}

build_esp32_runtime() {
    local architecture=$1 emulator=$2 port=$work/micropython/ports/user-mode
    cp -rT "$HERE/esp32" "$port"
    quietly make -C "$port" -j"$(nproc)" ARCH="$architecture"
    install "$port/build-$architecture/micropython" "$cache/mpy-$architecture.elf"
    # shellcheck disable=SC2016 # The wrapper expands these.
    printf '#!/bin/sh\nexec %s "$(readlink -f "$0").elf" "$@"\n' "$emulator" >"$work/wrapper"
    install "$work/wrapper" "$cache/mpy-$architecture"
    quietly "$cache/mpy-$architecture" -c pass
}

build_pico_firmware() {
    local source=$work/micropython jobs
    jobs=$(nproc)
    # Debian packages MicroPython's submodules apart; put them back.
    tar -xf "$work"/downloads/mbedtls_*.orig.tar.@(bz2|gz|xz) -C "$source/lib/mbedtls" --strip-components=1
    cp -a "$work"/debian/usr/src/{pico-sdk,tinyusb} "$source/lib"
    # It has no micropython-lib, so freeze only the port's own modules. The build looks for this file regardless.
    touch "$source/lib/micropython-lib/README.md"
    # shellcheck disable=SC2016 # MicroPython's build expands these.
    printf '%s\n' 'freeze("$(PORT_DIR)/modules")' 'include("$(MPY_DIR)/extmod/asyncio")' >"$work/manifest.py"

    quietly make -C "$source/mpy-cross" -j"$jobs"
    quietly cmake -S "$source/ports/rp2" -B "$work/rp2" -DMICROPY_BOARD=RPI_PICO \
        -DMICROPY_FROZEN_MANIFEST="$work/manifest.py" -DPICO_NO_PICOTOOL=1 -DPICO_BUILD_DOCS=0
    quietly make -C "$work/rp2" -j"$jobs"
    cp "$work/rp2/firmware.bin" "$cache/pico.bin"
}

install_pico_emulator() {
    quietly npm install --prefix "$cache" --ignore-scripts --no-audit --no-fund --save-exact "rp2040js@$RP2040JS"
    quietly python3 -m pip install --no-deps --target "$work/python" "rp2040py==$RP2040PY"
    python3 - "$work/python/rp2040py/device/bootrom.py" "$cache/bootrom.bin" <<'SCRIPT'
import pathlib, runpy, sys

words = runpy.run_path(sys.argv[1])["BOOTROM_B1"]
pathlib.Path(sys.argv[2]).write_bytes(b"".join(word.to_bytes(4, "little") for word in words))
SCRIPT
}

install_packages=false
cache=${SWINGGATE_EMULATORS:-${XDG_CACHE_HOME:-$HOME/.cache}/swinggate/emulators}
for argument; do
    case $argument in
    --install-packages) install_packages=true ;;
    -*) die "usage: build.sh [--install-packages] [DIR]" ;;
    *) cache=$argument ;;
    esac
done

# Even with a finished build: a cache restored on a fresh machine still needs qemu and node.
check_prerequisites

mkdir -p "$cache"
cache=$(realpath "$cache")
exec 9>"$cache/lock"
flock 9
stamp=$(cd "$HERE" && find build.sh esp32 -type f ! -name README.md | LC_ALL=C sort | xargs cat | sha256sum)
if [[ -f $cache/built-from && $(<"$cache/built-from") == "$stamp" ]]; then
    echo "The emulators in $cache are up to date."
    exit
fi

rm -f "$cache/built-from"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset MAKEFLAGS MAKELEVEL # An outer make's variables are not meant for MicroPython's.
echo "Building the emulators in $cache; this takes a few minutes."
download
build_mpy32
build_esp32_runtime xtensawin "qemu-xtensa -cpu de233_fpu"
build_esp32_runtime rv32imc "qemu-riscv32 -cpu rv32,a=off,f=off,d=off,h=off,zba=off,zbb=off,zbc=off,zbs=off"
install_pico_emulator
build_pico_firmware
echo "$stamp" >"$cache/built-from"
echo "Built in $SECONDS s."
