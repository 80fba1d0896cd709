package catalog

import (
	"github.com/poolbench/poolbench/impls"
	"github.com/poolbench/poolbench/impls/channel"
	"github.com/poolbench/poolbench/impls/inline"
	"github.com/poolbench/poolbench/impls/reflectselect"
	"github.com/poolbench/poolbench/impls/scheduler"
	"github.com/poolbench/poolbench/impls/semaphore"
	"github.com/poolbench/poolbench/impls/stealing"
	"github.com/poolbench/poolbench/impls/unbounded"
	"github.com/poolbench/poolbench/internal/catalog/libs"
)

// BuiltInPools returns the strategies, then the libraries.
func BuiltInPools() []impls.Impl {
	return append([]impls.Impl{
		inline.Impl,
		unbounded.Impl,
		semaphore.Impl,
		channel.Impl,
		reflectselect.Impl,
		scheduler.Impl,
		scheduler.PollingImpl,
		stealing.Impl,
	}, libs.All...)
}
