! The allocator of a region. It is read like a user's source, so checkpoints keep its state too.
!
! A block has 2**k slots. book(0) counts the slots handed out, and book(k) starts the list of free
! blocks of that size. At a block's address, the book has k, negated while the block is free; the
! next entry links the free list. Memory that is never touched costs nothing.

! Takes a block of at least so many slots.
subroutine odyssey_take(book, top, slots, at)
  integer book(0:*), top, slots, at, k
  if (slots > 2**29 .or. slots < 0) stop 'odyssey: derived code cannot allocate an array this large'
  k = 1
  do while (2**k < slots)
    k = k + 1
  end do
  at = book(k)
  if (at > 0) then
    book(k) = book(at + 1)
  else
    at = 32 + book(0)
    book(0) = book(0) + 2**k
    if (book(0) > 2**30 - 32) stop 'odyssey: derived code has run out of room for allocations'
  end if
  top = max(top, at + slots)
  book(at) = k
  book(at + 1) = 0
end

subroutine odyssey_give(book, at)
  integer book(0:*), at, k
  if (at > 0) then
    k = book(at)
    if (k <= 0) stop 'odyssey: this pointer cannot be deallocated'
    book(at) = -k
    book(at + 1) = book(k)
    book(k) = at
  end if
end
