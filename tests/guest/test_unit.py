"""platio.service under a real systemd, which is the first process of a PID namespace in a guest."""

import re

import pytest
from harness import BUILD, Result, functions, need_tool

# It sees none of the host's units. The victim is another user's, in that user's private folder.
SERVICE = """
mkdir /run/units /run/units/platio.service.d /run/volume
cat >/run/units/platio.service <<'END'
@UNIT@
END
printf '[Service]\\nStandardError=append:%s\\nRestartSec=1\\n' "$PWD/log" \\
    >/run/units/platio.service.d/test.conf
for target in sysinit basic; do echo '[Unit]' >/run/units/$target.target; done
for folder in /var /tmp /etc/default /home; do mount -t tmpfs -o mode=755 none $folder; done
mkdir -m 1777 /var/tmp
cat >/etc/default/platio <<'END'
PLATIO_OPTIONS=--save-every 0 --metrics /run/platio/platio.prom --on-save 'grep Cap /proc/$$/status'
END
disk=$(mapped_disk held 131072 linear /dev/$(null_disk) 0)
load ext4; mkfs.ext4 -q /dev/$disk; mount /dev/$disk /run/volume
dd if=/dev/zero of=/run/volume/file bs=4k count=1 conv=fsync status=none; chmod 666 /run/volume/file
install -d -m 700 -o 1234 /home/user; cp /run/bin/blockio /home/user

cat >inside <<'END'
. /run/share/functions.sh
logged() { [ "$(grep -c "$1" log)" -ge "$2" ]; }
patiently() { eventually "$@" || eventually "$@" || eventually "$@"; }
read_file() {
    setpriv --reuid 1234 --regid 1234 --clear-groups /home/user/blockio /run/volume/file read=0,4k
}
systemctl start platio
patiently logged 'recording into' 1
dmsetup suspend --nolockfs held; read_file &
patiently test -e /var/lib/platio/live/unsaved-incident
dmsetup resume held; wait
patiently logged CapEff 1
systemctl kill --kill-who main --signal KILL platio
patiently logged 'recording into' 2
patiently test -e /run/platio/platio.prom
setpriv --reuid 1234 --regid 1234 --clear-groups cat /run/platio/platio.prom >metrics
systemctl stop platio
systemctl show --property Result platio >state
cp -r /var/lib/platio/ kept; ls /var/cache/platio/platio >caches
END
SYSTEMD_UNIT_PATH=/run/units container=other unshare --pid --fork --mount-proc --cgroup \\
    /lib/systemd/systemd --unit=basic.target --log-target=kmsg &
eventually test -S /run/systemd/private
status=0
nsenter --target "$(pgrep -P $!)" --pid --mount --root --wd="$PWD" sh -e inside || status=$?
kill -KILL "$(pgrep -P $!)"
cat log; exit $status
"""


@pytest.fixture(scope="module")
def step(guest):
    if not guest.native:
        pytest.skip("needs the host's systemd, which is not for this guest's architecture")
    need_tool("systemctl")
    unit = re.sub(r"^ExecStart=\S+", "ExecStart=/run/bin/platio",
                  (BUILD / "systemd" / "platio.service").read_text(), flags=re.M)
    script = SERVICE.replace("@UNIT@", unit)
    return guest.boot({"service": script}, workloads=["blockio"])["service"].check()


def test_it_saves_an_incident_with_another_users_stack(step):
    rows = [row for path in (step.directory / "kept" / "incidents").iterdir()
            for row in Result(path).report("advice") if row["rule"] == "device-stall"]
    assert any("main" in functions(row, "victim_stack") for row in rows), rows
    assert re.search(r"^CapEff:\s+0+$", (step.directory / "log").read_text(), re.M)


def test_it_comes_back_after_a_kill_and_stops_cleanly(step):
    assert not Result(step.directory / "kept" / "live.previous").quality()["finished"]
    assert Result(step.directory / "kept" / "live").quality()["end_reason"] == "interrupted"
    assert (step.directory / "state").read_text() == "Result=success\n"


def test_others_can_read_its_metrics_and_it_has_its_caches(step):
    assert "\nplatio_" in (step.directory / "metrics").read_text()
    assert (step.directory / "caches").read_text().split() == ["symbols", "unwind"]
