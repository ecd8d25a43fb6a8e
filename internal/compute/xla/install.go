package xla

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gomlx/go-xla/pkg/installer"
	"github.com/gomlx/go-xla/pkg/pjrt"

	"github.com/heed/heed/internal/hub/download"
	"github.com/heed/heed/internal/ui"
)

const (
	cpuRelease  = "xla_cpu_pjrt-0.0.1"
	wheelMember = "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"
)

// A wheel is a zip file that holds OpenXLA's build of the CPU plugin.
type wheel struct {
	download.File
	// The plugin's CRC-32. The wheel's SHA-256 guards the download; this one only has to notice
	// later damage, and is quick enough to check at every start.
	crc uint32
}

func pinnedWheel() (w wheel, ok bool) {
	pin := func(dir, arch string, size int64, sha256 string, crc uint32) wheel {
		url := "https://files.pythonhosted.org/packages/" + dir + "/" + cpuRelease + "-py3-none-manylinux_2_27_" + arch + ".whl"
		return wheel{download.File{Name: "XLA's CPU plugin", URL: url, Size: size, Digest: sha256}, crc}
	}
	switch runtime.GOOS + "/" + runtime.GOARCH {
	case "linux/amd64":
		return pin("5d/ca/5487881b30d07396c168749ead36f57dbc4538cafdc535943afc81b3e5a2", "x86_64", 63461052,
			"55837b6b7b47daa717f2d9a5a03563ea0ceaa338d06a81a1e2d3f060d960decc", 0x1d1db145), true
	case "linux/arm64":
		return pin("c9/2d/2c6703356beded886d95f9e37adb49aeca7b21e7617f2ff59893f038f61e", "aarch64", 49514947,
			"8f613be6e891858f40d64f9799319502fff42689661944fc18a6ffd8210b30c9", 0x59f6be9c), true
	}
	return wheel{}, false
}

// CacheDir returns the folder in which heed keeps the CPU plugin.
func CacheDir() (string, error) {
	base := os.Getenv("XDG_CACHE_HOME") // os.UserCacheDir ignores it on macOS
	if !filepath.IsAbs(base) {
		var err error
		if base, err = os.UserCacheDir(); err != nil {
			return "", fmt.Errorf("no cache folder for XLA's CPU plugin (%v): set XDG_CACHE_HOME to an absolute path", err)
		}
	}
	return filepath.Join(base, "heed"), nil
}

// installCPU returns the path of the CPU plugin in the cache, fetching it if need be.
func installCPU(ctx context.Context, client download.Client) (string, error) {
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(cache, cpuPluginName())
	if w, ok := pinnedWheel(); ok {
		return path, w.install(ctx, client, path)
	}
	// OpenXLA publishes no wheel for macOS, but go-xla has a build of its own.
	if err := installer.CPUAutoInstall(cache, false, installer.Quiet); err != nil {
		return "", fmt.Errorf("installing XLA's CPU plugin for %s/%s: %v\nIf you have a plugin, set %s to its path", runtime.GOOS,
			runtime.GOARCH, err, PluginEnv)
	}
	return path, nil
}

func cpuPluginName() string {
	if _, ok := pinnedWheel(); !ok {
		return "pjrt_c_api_cpu_" + pjrt.DefaultCPUVersion + "_plugin.so" // as go-xla's installer names it
	}
	// The architecture is in the name because clusters share home folders between machines.
	return cpuRelease + "-" + runtime.GOARCH + ".so"
}

// install makes sure that path holds the wheel's plugin.
func (w wheel) install(ctx context.Context, client download.Client, path string) error {
	if w.installedAt(path) {
		return nil
	}
	err := w.fetch(ctx, client, path)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("installing %s in %s: %v\n"+
		"XDG_CACHE_HOME moves the cache. To install by hand, download %s, unzip %s from it, and save that as %s or set %s to its path",
		w.Name, filepath.Dir(path), err, w.URL, wheelMember, path, PluginEnv)
}

func (w wheel) fetch(ctx context.Context, client download.Client, path string) error {
	unlock, err := client.Lock(ctx, path+".lock", w.Name)
	if err != nil {
		return err
	}
	defer unlock()
	if w.installedAt(path) {
		return nil // another process got there first
	}
	if _, err := os.Stat(path); err == nil {
		client.Notify(path + " is damaged, and will be replaced")
	}
	client.Notify(fmt.Sprintf("downloading %s (%s) to %s", w.Name, ui.Size(w.Size), filepath.Dir(path)))
	archive := path + ".whl"
	if err := client.Fetch(ctx, w.File, archive); err != nil {
		return err
	}
	defer os.Remove(archive)
	return extract(archive, path)
}

func (w wheel) installedAt(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, f)
	return err == nil && sum.Sum32() == w.crc
}

// extract renames the plugin into place, so a process that has an older file mapped keeps it.
func extract(archive, path string) error {
	z, err := zip.OpenReader(archive)
	if err != nil {
		return err
	}
	defer z.Close()
	member, err := z.Open(wheelMember)
	if err != nil {
		return err
	}
	defer member.Close()
	// The name is fixed, as the lock allows, so that what a killed process left is overwritten.
	aside, err := os.Create(path + ".incomplete")
	if err != nil {
		return err
	}
	defer os.Remove(aside.Name())
	_, err = io.Copy(aside, member)
	if err := errors.Join(err, aside.Sync(), aside.Close()); err != nil {
		return err
	}
	return os.Rename(aside.Name(), path)
}
