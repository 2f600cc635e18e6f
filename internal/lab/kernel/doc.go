// Package kernel finds, fetches and builds the kernels that the lab boots.
//
// # The cache
//
//	kernels/VERSION      a distribution's package, unpacked; elf/ in it holds the decompressed image
//	kernels/deb-HASH     a user's package, unpacked
//	kernels/debug-NAME   a built image, with the hash of its recipe
//	kernels/debug        a link to the build that "--kernel debug" boots
//	modules/HASH         links to a build tree's modules, and their index
//	source/debian        the distribution's source
//	build/NAME           the copy of a source tree in which make runs
//
// Each folder outside build has a manifest, which is checked before the folder is used. A damaged folder is made again,
// with a note that names the damaged file. A kernel from a user's tree is the exception: the tree may have changed
// since, so only the user may have it compiled again.
package kernel
