package xla

import (
	"cmp"
	"path"
	"runtime"
	"runtime/debug"

	"github.com/gomlx/go-xla/pkg/pjrt"
)

// Versions returns the versions that this program was built with, under the keys heed, go, gomlx,
// go-xla and xla_cpu_plugin (the plugin that heed installs).
func Versions() map[string]string {
	versions := map[string]string{"heed": "(devel)", "go": runtime.Version(), "xla_cpu_plugin": cpuRelease}
	if _, ok := pinnedWheel(); !ok {
		versions["xla_cpu_plugin"] = "pjrt-cpu-binaries-" + pjrt.DefaultCPUVersion
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return versions
	}
	versions["heed"] = cmp.Or(info.Main.Version, versions["heed"])
	for _, dep := range info.Deps {
		switch dep.Path {
		case "github.com/gomlx/gomlx", "github.com/gomlx/go-xla", "github.com/heed/heed":
			versions[path.Base(dep.Path)] = cmp.Or(cmp.Or(dep.Replace, dep).Version, "(devel)")
		}
	}
	return versions
}

// Versions returns the program's [Versions] with the plugin that is really loaded, which may not
// be the one that heed installs.
func (rt *Runtime) Versions() map[string]string {
	versions := Versions()
	if path.Base(rt.Plugin) != cpuPluginName() {
		delete(versions, "xla_cpu_plugin")
	}
	versions["pjrt"] = rt.Device + " " + rt.PJRT
	return versions
}
