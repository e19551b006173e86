! Visits each pair of stars once.
program plain
  implicit none
  character(4096) :: path
  integer :: file, count, i, j
  double precision, allocatable :: place(:, :), mass(:), potential(:)
  double precision :: nearness

  call get_command_argument(1, path)
  open (newunit=file, file=path, status='old', action='read')
  read (file, *) count
  allocate (place(3, count), mass(count), potential(count))
  read (file, *) (place(:, i), mass(i), i=1, count)

  potential = 0
  do i = 2, count
    do j = 1, i - 1
      nearness = 1/sqrt(sum((place(1:3, i) - place(1:3, j))**2))
      potential(i) = potential(i) + mass(j)*nearness
      potential(j) = potential(j) + mass(i)*nearness
    end do
  end do
  print '(D20.10)', potential
end program plain
