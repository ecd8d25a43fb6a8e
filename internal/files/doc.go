// Package files is the plumbing between bytes on a disk and the rest of heed: atomic writes, bytes to text,
// decompression and JSON. Each exists here and nowhere else, so that every reader accepts the same files.
//
// An atomic write means that, after a kill or a power cut at any moment, a reader finds either the old contents or
// the new, whole. The steps are always the same: write aside, sync, rename into place, and sync the folder so that the
// rename lasts. [Write] does them for one file; [Aside] and [SyncDir] are the parts, for a caller that builds a whole folder.
package files
