package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"drover.dev/lab/internal/kube"
)

const diskClass = "lab-disk"

var errInUse = errors.New("the disk grows once its pod has ended")

// A disk is the path where a sparse file with ext4 is mounted. The kernel frees its loop device with its last mount,
// and so with the lab's mount namespaces, however the lab ends.
type disk string

func (d disk) image() string { return string(d) + ".ext4" }

// data is what pods get. It is missing while the disk is not mounted, so a pod that starts then has to wait.
func (d disk) data() string { return filepath.Join(string(d), "data") }

func (d disk) mounted() bool {
	_, err := os.Stat(filepath.Join(string(d), "lost+found"))
	return err == nil
}

func (d disk) mount() error {
	if d.mounted() {
		return nil
	}
	return run("mount", "--mkdir", "-o", "loop,noinit_itable,nobarrier", d.image(), string(d))
}

func (d disk) unmount() error {
	if !d.mounted() {
		return nil
	}
	return run("umount", string(d))
}

func (d disk) create(size kube.Size) error {
	if d.mounted() {
		return nil
	}
	length, err := bytesOf(size)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return err
	}
	options := "lazy_itable_init,lazy_journal_init"
	if err := run("mkfs.ext4", "-qF", "-m0", "-b4096", "-E", options, d.image(), fmt.Sprint(length/4096)); err != nil {
		return err
	}
	return d.mount()
}

// grow works offline, as some drivers do: growing a mounted ext4 takes CAP_SYS_RESOURCE, which sandboxes withhold.
func (d disk) grow(size kube.Size) error {
	length, err := bytesOf(size)
	if err != nil {
		return err
	}
	if file, err := os.Stat(d.image()); err != nil {
		return err
	} else if file.Size() >= length && d.mounted() {
		return nil
	}
	// A running pod keeps the kubelet's own mount of it.
	if err := d.unmount(); err != nil {
		return err
	}
	if devices, err := exec.Command("losetup", "--associated", d.image()).Output(); err != nil {
		return err
	} else if len(devices) > 0 {
		return errInUse
	}
	if err := os.Truncate(d.image(), length); err != nil {
		return err
	}
	if err := run("resize2fs", "-f", d.image()); err != nil {
		return err
	}
	return d.mount()
}

// remove succeeds if there is no such disk.
func (d disk) remove() error {
	if err := d.unmount(); err != nil {
		return err
	}
	return os.RemoveAll(d.image())
}

func run(program string, arguments ...string) error {
	if output, err := exec.Command(program, arguments...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, bytes.TrimSpace(output))
	}
	return nil
}

func bytesOf(size kube.Size) (int64, error) {
	digits := strings.TrimRight(size.Storage, "kKMGTi")
	units := map[string]float64{
		"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
	}
	number, err := strconv.ParseFloat(digits, 64)
	unit, known := units[size.Storage[len(digits):]]
	if err != nil || !known {
		return 0, fmt.Errorf("%q is not the size of a disk", size.Storage)
	}
	return int64(math.Ceil(number * unit)), nil
}
