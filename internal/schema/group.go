package schema

// GroupBy partitions items by key. The groups, and the items in each, keep the
// order in which they first appear.
func GroupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	indexes := map[K]int{}
	for _, item := range items {
		itemKey := key(item)
		index, found := indexes[itemKey]
		if !found {
			index, groups = len(groups), append(groups, nil)
			indexes[itemKey] = index
		}
		groups[index] = append(groups[index], item)
	}
	return groups
}
